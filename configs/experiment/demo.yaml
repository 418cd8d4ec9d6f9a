# @package _global_
# A small network on generated leaves: no download, and under a minute on two cores.
defaults:
  - override /train: scratch
  - override /data: generated
  - override /model: se_alexnet

data:
  size: 64
train:
  epochs: 16
  batch_size: 16
