# @package _global_
# Goluguri et al. 2023: filter, detector, crop, network and swarm. The paper gives no schedule.
defaults:
  - override /train: plain
  - override /augment: atr_lenet
  - override /filter: haflaf_kf
  - override /detector: oabcc
  - override /swarm: eafso
  - override /model: atr_lenet

model:
  pretrained: false
train:
  epochs: 100
  batch_size: 32
  optimizer: adam
  lr: 3e-4
