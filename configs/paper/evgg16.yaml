# Huang et al. 2025. `reported` is the paper's accuracy in percent.
title: EVGG16
data: 5,036 coconut photos in five classes, from Kaggle
data_name: coconut
headline: EVGG16
# The paper does not say how many copies it makes.
protocol: {times: 4, test: 0.2}
set: {experiment: evgg16}

runs:
  EVGG16: {reported: 97.70}
  VGG16: {set: {model: vgg16}, reported: 93.11}
  ResNet-34: {set: {model: resnet34}, reported: 84.30}

tables:
  - {kind: accuracy, name: accuracy, caption: The three models (the paper's Figure 5)., runs: &all [ResNet-34, VGG16, EVGG16]}
  - {kind: classes, name: classes, caption: EVGG16 by class (the paper's Table 2).}
  - {kind: classes, name: classes_vgg16, caption: VGG16 by class (the paper's Table 2)., runs: [VGG16]}
  - {kind: classes, name: classes_resnet34, caption: ResNet-34 by class (the paper's Table 2)., runs: [ResNet-34]}
  - kind: costs
    name: costs
    caption: Parameters and time (the paper's Table 3). The paper gives 25.9, 134.5 and 13.7 M.
    runs: *all

figures:
  - {kind: samples, name: samples, caption: Test photos (the paper's Figure 2).}
  - {kind: confusion, name: confusion, caption: Confusion (the paper's Figure 4).}
  - {kind: accuracies, name: accuracy, caption: Accuracy (the paper's Figure 5)., runs: *all}
  - {kind: curves, name: curves, caption: Training and validation (the paper's Figure 6).}
  - {kind: histories, name: histories, caption: The three models on validation., runs: *all}
