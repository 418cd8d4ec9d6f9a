# Li et al. 2022. `reported` is the paper's highest accuracy in percent, for each crop.
title: AlexNet-Inception-V4
data: an augmented release of PlantVillage's corn, tomato, grape and apple
headline: AlexNet-Inception-V4
per_crop: true
protocol: {times: 8, test: 0.2, one_vs_rest: true}
set: {experiment: alexnet_inception}

runs:
  AlexNet-Inception-V4: {reported: {corn: 94.5, tomato: 94.8, grape: 92.3, apple: 96.5}}
  No augmentation:
    set: {augment: none}
    reported: {corn: 78.7, tomato: 82.6, grape: 85.4, apple: 82.8}
  SGD: {set: {train.optimizer: sgd}}
  RMSProp: {set: {train.optimizer: rmsprop}}
  AlexNet: {set: {model: alexnet}}
  VGG11: {set: {model: vgg11}}
  ZFNet: {set: {model: zfnet}}
  VGG16: {set: {model: vgg16}}

tables:
  - kind: accuracy
    name: augmentation
    caption: With and without the three doublings (the paper's Figure 7).
    runs: [AlexNet-Inception-V4, No augmentation]
  - kind: accuracy
    name: optimisers
    caption: Adam, which is the first row, against SGD and RMSProp (the paper's Figure 5).
    runs: &optimisers [AlexNet-Inception-V4, SGD, RMSProp]
  - kind: accuracy
    name: baselines
    caption: Four baselines, all from scratch (the paper's Figure 6).
    runs: &baselines [AlexNet, VGG11, ZFNet, VGG16, AlexNet-Inception-V4]
  - {kind: classes, name: classes, caption: Scores by class (the paper's Table 5).}

figures:
  - {kind: samples, name: samples, caption: Test photos (the paper's Figures 1 and 2).}
  - {kind: histories, name: optimisers, caption: Optimisers (the paper's Figure 5)., runs: *optimisers}
  - {kind: histories, name: baselines, caption: Baselines (the paper's Figure 6)., runs: *baselines}
  - {kind: curves, name: curves, caption: Training and validation (the paper's Figure 8).}
  - {kind: confusion, name: confusion, caption: Confusion (the paper's Figure 9).}
  - {kind: roc, name: roc, caption: ROC (the paper's Figure 10).}
