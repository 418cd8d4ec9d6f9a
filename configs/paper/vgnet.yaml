# Fan and Guan 2023. `reported` figures are the paper's: scores in percent, parameters in millions.
title: VGNet
data: 1,150 corn photos in nine classes, given on request
data_name: corn_vgnet
counts:
  Anthracnose: [null, 1070]
  Tropical rust: [null, 1150]
  Southern corn rust: [null, 1300]
  Common rust: [null, 1420]
  Southern leaf blight: [null, 1500]
  Phaeosphaeria leaf spot: [null, 1200]
  Diplodia leaf streak: [null, 1160]
  Physoderma brown spot: [null, 1280]
  Northern leaf blight: [null, 1420]
  All: [1150, 11500]
headline: VGNet
protocol:
  words: >-
    The paper splits its pictures 80/20, and chooses its settings on the 20%. Only its augmented
    runs have copies: for those, it first makes ten pictures of each photo.
  times: 10
  test: 0.2
# The paper reports the values at its last step.
set: {experiment: vgnet, data.size: 224, augment: none, train.keep: last}
# The paper pretrains VGG16, without saying how. This fine-tunes every layer.
source_set: {model: vgg16, train.freeze: none, train.epochs: 10, train.lr: 1e-4, train.eval_every: null,
             train.keep: best}
cpu:
  source_set: {train.epochs: 2, train.batch_size: 16}

runs:
  # Table 3 and Figure 9 start from PlantVillage, and are not augmented.
  VGNet:
    <<: &as_table_3 {source: plantvillage, needs_source: false}
    reported: {accuracy: 98.3, loss: 0.035, parameters: 22.9}
    reported_without_source: {accuracy: 93.5, parameters: 22.9}
  VGNet 5-fold: {<<: *as_table_3, folds: 5}
  SGD 0.01:
    <<: *as_table_3
    set: {train.optimizer: sgd, train.lr: 0.01}
    reported: {accuracy: 85.6, loss: 0.103}
  SGD 0.005:
    <<: *as_table_3
    set: {train.optimizer: sgd, train.lr: 0.005}
    reported: {accuracy: 89.1, loss: 0.089}
  SGD 0.001:
    <<: *as_table_3
    set: {train.optimizer: sgd, train.lr: 0.001}
    reported: {accuracy: 93.0, loss: 0.061}
  Adam 0.01: {<<: *as_table_3, set: {train.lr: 0.01}, reported: {accuracy: 91.3, loss: 0.074}}
  Adam 0.005: {<<: *as_table_3, set: {train.lr: 0.005}, reported: {accuracy: 94.4, loss: 0.058}}

  # The paper says that training from scratch needs the higher rate.
  Scratch original:
    set: &scratch {model.pretrained: false, train.freeze: none, train.lr: 0.005}
    cpu: &short {data.size: 48, train.steps: 200, train.batch_size: 16, train.eval_every: 50}
    reported: 69.6
  Scratch augmented: {set: {<<: *scratch, augment: vgnet}, cpu: *short, reported: 89.5}
  ImageNet original: {reported: 93.5}
  ImageNet augmented: {set: {augment: vgnet}, reported: 94.6}
  PlantVillage original: {source: plantvillage, reported: 98.3}
  PlantVillage augmented:
    source: plantvillage
    set: {augment: vgnet}
    reported: 99.4
    reported_classes:
      Anthracnose: {precision: 98.1, recall: 98.6, f1: 98.4}
      Tropical rust: {precision: 99.6, recall: 99.6, f1: 99.6}
      Southern corn rust: {precision: 99.6, recall: 100.0, f1: 99.8}
      Common rust: {precision: 100.0, recall: 99.7, f1: 99.8}
      Southern leaf blight: {precision: 99.3, recall: 99.7, f1: 99.5}
      Phaeosphaeria: {precision: 99.2, recall: 98.8, f1: 99.0}
      Diplodia: {precision: 98.7, recall: 99.1, f1: 98.9}
      Physoderma: {precision: 100.0, recall: 99.6, f1: 99.8}
      Northern leaf blight: {precision: 100.0, recall: 99.7, f1: 99.8}
  AI Challenger original: {source: ai_challenger, reported: 97.3}
  AI Challenger augmented: {source: ai_challenger, set: {augment: vgnet}, reported: 91.3}

  Random forest: {set: {model: random_forest, model.pretrained: false}, reported: below 87}
  SVM: {set: {model: svm, model.pretrained: false}, reported: below 87}
  BP network: {set: {model: mlp, model.pretrained: false}, reported: below 87}
  AlexNet:
    <<: *as_table_3
    source_model: alexnet
    set: {model: alexnet}
    reported: {accuracy: above 92, loss: 0.912, parameters: 60.9}
  VGG16:
    <<: *as_table_3
    set: {model: vgg16}
    reported: {accuracy: 94.78, loss: 0.196, parameters: 138}
  ResNet50:
    <<: *as_table_3
    source_model: resnet50
    set: {model: resnet50}
    reported: {accuracy: 95.22, loss: 0.587, parameters: 25.5}
  InceptionV3:
    <<: *as_table_3
    source_model: inception_v3
    set: {model: inception_v3}
    reported: {accuracy: 96.96, loss: 0.271, parameters: 24.7}

claims:
  - says: Adam beats SGD
    beats: {VGNet: [SGD 0.001], Adam 0.005: [SGD 0.005], Adam 0.01: [SGD 0.01]}
  - {says: The lowest rate beats the highest, beats: {VGNet: [Adam 0.01], SGD 0.001: [SGD 0.01]}}
  - says: Transfer learning beats training from scratch
    beats: {ImageNet original: [Scratch original]}
    needs_full_run: true
  - says: Pretraining on PlantVillage beats ImageNet alone
    beats: {PlantVillage original: [ImageNet original]}
    needs_full_run: true
  - says: Augmentation helps after ImageNet and after PlantVillage
    beats: {ImageNet augmented: [ImageNet original], PlantVillage augmented: [PlantVillage original]}
  - says: Augmentation helps from scratch
    beats: {Scratch augmented: [Scratch original]}
    needs_full_run: true
  - {says: VGNet beats the classical models, beats: {VGNet: [Random forest, SVM, BP network]}}
  - {says: VGNet beats the other networks, beats: {VGNet: [AlexNet, VGG16, ResNet50, InceptionV3]}}
  - {says: VGNet is smaller than VGG16, beats: {VGNet: [VGG16]}, by: parameters}
  - says: VGNet takes a third of VGG16's time
    untested: >-
      Times depend on the machine and the batch; the study's table of costs has ours. It saves
      VGG16's 120 M linear weights, which matter most for a single photo, and 1% of its multiply-adds.

tables:
  - {kind: counts, name: counts, caption: Photos in each class (the paper's Figure 1 and Table 5).}
  - kind: accuracy
    name: optimisers
    caption: Optimiser and rate (the paper's Table 3). VGNet is Adam at 0.001.
    runs: &rates [SGD 0.01, SGD 0.005, SGD 0.001, Adam 0.01, Adam 0.005, VGNet]
    scores: [accuracy, loss]
  - kind: accuracy
    name: pretraining
    caption: Pretraining source and augmentation (the paper's Table 4).
    runs: [Scratch original, Scratch augmented, ImageNet original, ImageNet augmented,
           PlantVillage original, PlantVillage augmented,
           AI Challenger original, AI Challenger augmented]
  - kind: accuracy
    name: baselines
    caption: Classical and CNN baselines (the paper's Figure 9 and Table 6), and cross-validation.
    runs: &baselines [Random forest, SVM, BP network, AlexNet, VGG16, ResNet50, InceptionV3,
                      VGNet, VGNet 5-fold]
    scores: [accuracy, loss]
  - kind: classes
    name: classes
    caption: Scores by class (the paper's Table 5).
    runs: &augmented [PlantVillage augmented, ImageNet augmented]
    scores: [precision, recall]
  - kind: costs
    name: costs
    caption: Size and cost (the paper's Table 6). The paper gives VGNet 22.9 M parameters.
    runs: [AlexNet, ResNet50, InceptionV3, VGG16, VGNet]

figures:
  - {kind: samples, name: samples, caption: Test photos (the paper's Figures 1 and 2).}
  - {kind: histories, name: optimisers, caption: Optimisers and rates (the paper's Figures 6 and 7). VGNet is Adam at 0.001., runs: *rates}
  - {kind: confusion, name: confusion, caption: Confusion (the paper's Figure 8)., runs: *augmented}
  - {kind: confusion_percent, name: confusion_percent, caption: The same in percent (the paper's Figure 8)., runs: *augmented}
  - {kind: beside, name: baselines, caption: Baselines (the paper's Figure 9)., runs: *baselines}
  - {kind: feature_maps_grey, name: feature_maps_grey, caption: Feature maps (the paper's Figure 10).}
  - {kind: feature_maps, name: feature_maps, caption: Feature maps in colour (the paper's Figure 10).}
