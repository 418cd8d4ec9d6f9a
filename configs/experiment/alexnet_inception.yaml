# @package _global_
# Li et al. 2022. The paper gives no batch size.
defaults:
  - override /train: plain
  - override /augment: alexnet_inception
  - override /model: alexnet_inception

model:
  pretrained: false
train:
  epochs: 200
  batch_size: 32
  optimizer: adam
  lr: 1e-4
