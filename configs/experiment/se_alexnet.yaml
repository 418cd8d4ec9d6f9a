# @package _global_
# Fu et al. 2022. The paper's table of settings is unavailable; these are our choices.
defaults:
  - override /train: plain
  - override /augment: se_alexnet
  - override /model: se_alexnet

model:
  pretrained: false
train:
  epochs: 50
  batch_size: 32
  optimizer: adam
  lr: 1e-3
