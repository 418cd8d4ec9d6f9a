# @package _global_
# For a GPU: the default network with every layer training, larger photos and a longer schedule.
defaults:
  - override /train: finetune
  - override /model: dinov2_small

data:
  size: 336
train:
  epochs: 30
  lr: 4e-5
