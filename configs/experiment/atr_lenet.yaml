# @package _global_
# Goluguri et al. 2023: the network alone, with Adam. The paper gives no schedule.
defaults:
  - override /train: plain
  - override /augment: atr_lenet
  - override /model: atr_lenet

model:
  pretrained: false
train:
  epochs: 100
  batch_size: 32
  optimizer: adam
  lr: 3e-4
