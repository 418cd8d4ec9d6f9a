# Fu et al. 2022. `reported` is the paper's accuracy in percent, which is on its validation part.
title: SE-AlexNet
data: 26,377 augmented apple images in five classes
data_name: apple_fu
headline: SE-AlexNet
protocol: {times: 13, test: 0.2}
set: {experiment: se_alexnet}

runs:
  SE-AlexNet: {reported: 97.36}
  AlexNet: {set: {model.options.step: alexnet, train.lr: 1e-4}, reported: 88.05}
  Pooled: {set: {model.options.step: pooled}}
  Dilated: {set: {model.options.step: dilated}}
  Multi-scale: {set: {model.options.step: multiscale}}
  Shortcut: {set: {model.options.step: shortcut}}
  ResNet50: {set: {model: resnet50}}
  GoogLeNet: {set: {model: googlenet}}
  Xception: {set: {model: xception}}
  ShuffleNetV2: {set: {model: shufflenet_v2}}
  MobileNetV3: {set: {model: mobilenet_v3}, reported: about 81}

tables:
  - kind: accuracy
    name: ablation
    caption: Each run adds one change to the run above (the paper's Table 4).
    runs: &ablation [AlexNet, Pooled, Dilated, Multi-scale, Shortcut, SE-AlexNet]
  - kind: costs
    name: ablation_costs
    caption: The ablation's sizes. The paper gives 222.4 MiB, then 14.54, and 5.87 at the end.
    runs: *ablation
  - kind: accuracy
    name: baselines
    caption: Six baselines, all from scratch (the paper's Table 5).
    runs: &baselines [AlexNet, ResNet50, GoogLeNet, Xception, ShuffleNetV2, MobileNetV3, SE-AlexNet]
  - {kind: costs, name: costs, caption: Size and cost (the paper's Table 5)., runs: *baselines}
  - {kind: classes, name: classes, caption: SE-AlexNet by class.}

figures:
  - {kind: samples, name: samples, caption: Test photos (the paper's Figure 1).}
  - {kind: curves, name: curves, caption: Training and validation (the paper's Figure 6).}
  - {kind: histories, name: baselines, caption: Baselines (the paper's Figure 7)., runs: *baselines}
  - {kind: confusion, name: confusion, caption: Confusion (the paper's Figure 8).}
  - {kind: heat_maps, name: heat_maps, caption: Grad-CAM for the true class (the paper's Figure 9).}
