# Fan and Guan 2023. `reported` is the paper's accuracy in percent.
title: VGNet
data: 1,150 corn photos in nine classes, given on request
data_name: corn_vgnet
headline: VGNet
protocol: {times: 10, test: 0.2}
set: {experiment: vgnet}
# The paper does not say how it pretrains on a leaf data set. This fine-tunes every layer.
source_set: {train.freeze: none, train.epochs: 10, train.lr: 1e-4, train.eval_every: null}

runs:
  # The paper's 98.3 is after PlantVillage. The headline starts from ImageNet, which all users have.
  VGNet: {reported: 98.3}
  VGNet 5-fold: {folds: 5}
  SGD 0.01: {set: {train.optimizer: sgd, train.lr: 0.01}, reported: 85.6}
  SGD 0.005: {set: {train.optimizer: sgd, train.lr: 0.005}, reported: 89.1}
  SGD 0.001: {set: {train.optimizer: sgd, train.lr: 0.001}, reported: 93.0}
  Adam 0.01: {set: {train.lr: 0.01}, reported: 91.3}
  Adam 0.005: {set: {train.lr: 0.005}, reported: 94.4}
  Scratch original:
    set: &scratch {model.pretrained: false, train.freeze: none, train.lr: 1e-4, augment: none}
    reported: 69.6
  Scratch augmented: {set: {<<: *scratch, augment: vgnet}, reported: 89.5}
  ImageNet original: {set: {augment: none}, reported: 93.5}
  ImageNet augmented: {reported: 94.6}
  PlantVillage original: {source: plantvillage, set: {augment: none}, reported: 98.3}
  PlantVillage augmented: {source: plantvillage, reported: 99.4}
  AI Challenger original: {source: ai_challenger, set: {augment: none}, reported: 97.3}
  AI Challenger augmented: {source: ai_challenger, reported: 91.3}
  Random forest: {set: {model: random_forest, model.pretrained: false}, reported: below 87}
  SVM: {set: {model: svm, model.pretrained: false}, reported: below 87}
  BP network: {set: {model: mlp, model.pretrained: false}, reported: below 87}
  AlexNet: {set: {model: alexnet}, reported: above 92}
  VGG16: {set: {model: vgg16}, reported: 94.78}
  ResNet50: {set: {model: resnet50}, reported: 95.22}
  InceptionV3: {set: {model: inception_v3}, reported: 96.96}

tables:
  - kind: accuracy
    name: optimisers
    caption: Optimiser and rate (the paper's Table 3). VGNet is Adam at 0.001.
    runs: &rates [SGD 0.01, SGD 0.005, SGD 0.001, Adam 0.01, Adam 0.005, VGNet]
  - kind: accuracy
    name: pretraining
    caption: Pretraining source and augmentation (the paper's Table 4).
    runs: [Scratch original, Scratch augmented, ImageNet original, ImageNet augmented,
           PlantVillage original, PlantVillage augmented,
           AI Challenger original, AI Challenger augmented]
  - kind: accuracy
    name: baselines
    caption: Classical and CNN baselines (the paper's Figure 9), and cross-validation.
    runs: &baselines [Random forest, SVM, BP network, AlexNet, VGG16, ResNet50, InceptionV3,
                      VGNet, VGNet 5-fold]
  - {kind: classes, name: classes, caption: VGNet by class (the paper's Table 5).}
  - kind: costs
    name: costs
    caption: Size and cost (the paper's Table 6). The paper gives VGNet 22.9 M parameters.
    runs: [AlexNet, ResNet50, InceptionV3, VGG16, VGNet]

figures:
  - {kind: samples, name: samples, caption: Test photos (the paper's Figures 1 and 2).}
  - {kind: histories, name: optimisers, caption: Optimisers and rates (the paper's Figures 6 and 7)., runs: *rates}
  - {kind: confusion, name: confusion, caption: Confusion (the paper's Figure 8).}
  - {kind: confusion_percent, name: confusion_percent, caption: Confusion in percent (the paper's Figure 8).}
  - {kind: accuracies, name: baselines, caption: Baselines (the paper's Figure 9)., runs: *baselines}
  - {kind: feature_maps_grey, name: feature_maps_grey, caption: Feature maps (the paper's Figure 10).}
  - {kind: feature_maps, name: feature_maps, caption: Feature maps in colour (the paper's Figure 10).}
