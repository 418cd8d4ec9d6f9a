# Li et al. 2022. `reported` figures are the paper's, in percent, for each crop.
title: AlexNet-Inception-V4
data: an augmented release of PlantVillage's corn, tomato, grape and apple
counts:
  corn:
    Grey leaf spot: [1000, 8000]
    Common rust: [1192, 9536]
    Northern leaf blight: [1000, 8000]
    Healthy: [1162, 9296]
    All: [4354, 34832]
  tomato:
    Bacterial spot: [2127, 17016]
    Late blight: [1908, 15264]
    Septoria leaf spot: [1771, 14168]
    Healthy: [1591, 12728]
    All: [7397, 59176]
  grape:
    Black rot: [1180, 9440]
    Measles: [1383, 11064]
    Isariopsis leaf spot: [1076, 8608]
    Healthy: [1000, 8000]
    All: [4639, 37112]
  apple:
    Scab: [1000, 8000]
    Black rot: [1000, 8000]
    Cedar rust: [1000, 8000]
    Healthy: [1645, 13160]
    All: [4645, 37160]
classes:
  tomato: [healthy, bacterial spot, late blight, septoria]
headline: AlexNet-Inception-V4
per_crop: true
protocol:
  words: >-
    The paper doubles its photos three times and splits them 80/20, but leaves the order open. We
    double first, which is the order that leaks. It gives the highest accuracy that the held-out
    part reached.
  times: 8
  test: 0.2
set:
  experiment: alexnet_inception
  # Every network takes 227 px, on a scale of -1 to 1.
  data.size: 227
  model.mean: [0.5, 0.5, 0.5]
  model.std: [0.5, 0.5, 0.5]
cpu:
  # Its blocks take nothing under 81 px.
  set: {data.size: 83, train.steps: 200, train.batch_size: 16, train.eval_every: 50}
  pictures: 4000

runs:
  AlexNet-Inception-V4:
    reported: {corn: 94.5, tomato: 94.8, grape: 92.3, apple: 96.5}
    reported_classes:
      corn:
        Cercospora: {accuracy: 97.0, precision: 94.0, recall: 93.7, f1: 93.8}
        Common rust: {accuracy: 95.5, precision: 90.7, recall: 91.3, f1: 91.0}
        Healthy: {accuracy: 96.4, precision: 92.7, recall: 93.0, f1: 92.8}
        Northern: {accuracy: 96.0, precision: 92.7, recall: 90.0, f1: 91.7}
      tomato:
        Bacterial spot: {accuracy: 94.8, precision: 90.5, recall: 88.7, f1: 89.6}
        Healthy: {accuracy: 94.9, precision: 90.7, recall: 88.7, f1: 89.7}
        Late blight: {accuracy: 93.6, precision: 87.0, recall: 87.3, f1: 87.2}
        Septoria: {accuracy: 95.4, precision: 89.1, recall: 93.0, f1: 91.0}
      grape:
        Black rot: {accuracy: 97.0, precision: 93.7, recall: 94.3, f1: 94.0}
        Healthy: {accuracy: 96.4, precision: 91.9, recall: 94.0, f1: 92.9}
        Isariopsis: {accuracy: 95.3, precision: 92.3, recall: 88.3, f1: 90.3}
        Measles: {accuracy: 97.2, precision: 94.4, recall: 94.7, f1: 94.5}
      apple:
        Black rot: {accuracy: 96.0, precision: 92.9, recall: 91.0, f1: 91.9}
        Cedar: {accuracy: 95.0, precision: 88.0, recall: 92.7, f1: 90.3}
        Healthy: {accuracy: 96.3, precision: 94.1, recall: 90.7, f1: 92.4}
        Scab: {accuracy: 95.6, precision: 91.0, recall: 91.3, f1: 91.2}
  No augmentation:
    set: {augment: none}
    reported: {corn: 78.7, tomato: 82.6, grape: 85.4, apple: 82.8}
  SGD: {set: {train.optimizer: sgd}}
  RMSProp: {set: {train.optimizer: rmsprop}}
  AlexNet: {set: {model: alexnet}}
  VGG11: {set: {model: vgg11}}
  ZFNet: {set: {model: zfnet}}
  VGG16: {set: {model: vgg16}}

claims:
  # A short run does not reach overfitting, nor give a slow optimiser its time.
  - {says: Augmentation helps, beats: {AlexNet-Inception-V4: [No augmentation]}, needs_full_run: true}
  - {says: Adam beats SGD, beats: {AlexNet-Inception-V4: [SGD]}, needs_full_run: true}
  - {says: Adam beats RMSProp, beats: {AlexNet-Inception-V4: [RMSProp]}, needs_full_run: true}
  - {says: It beats AlexNet and ZFNet, beats: {AlexNet-Inception-V4: [AlexNet, ZFNet]}}
  - {says: It beats VGG11 and VGG16, beats: {AlexNet-Inception-V4: [VGG11, VGG16]}}

tables:
  - {kind: counts, name: counts, caption: Photos in each class (the paper's Tables 2 and 3).}
  - kind: accuracy
    name: augmentation
    caption: With and without the three doublings (the paper's Figure 7).
    runs: &augmentation [AlexNet-Inception-V4, No augmentation]
  - kind: accuracy
    name: optimisers
    caption: Adam, which is the first row, against SGD and RMSProp (the paper's Figure 5, which has no numbers).
    runs: &optimisers [AlexNet-Inception-V4, SGD, RMSProp]
  - kind: accuracy
    name: baselines
    caption: Four baselines, all from scratch (the paper's Figure 6, which has no numbers).
    runs: &baselines [AlexNet, VGG11, ZFNet, VGG16, AlexNet-Inception-V4]
  - kind: classes
    name: classes
    caption: Scores by class (the paper's Table 5).
    scores: [accuracy, f1]

figures:
  - {kind: samples, name: samples, caption: Test photos (the paper's Figures 1 and 2).}
  - {kind: histories, name: optimisers, caption: Optimisers (the paper's Figure 5). AlexNet-Inception-V4 is Adam., runs: *optimisers}
  - {kind: histories, name: baselines, caption: Baselines (the paper's Figure 6)., runs: *baselines}
  - kind: histories
    name: augmentation
    caption: With and without augmentation (the paper's Figure 7).
    runs: *augmentation
  - {kind: curves, name: curves, caption: Training and validation (the paper's Figure 8).}
  - {kind: confusion, name: confusion, caption: Confusion (the paper's Figure 9).}
  - {kind: roc, name: roc, caption: ROC (the paper's Figure 10).}
