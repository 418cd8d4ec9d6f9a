# @package _global_
# Huang et al. 2025. The paper gives no momentum or decay period.
defaults:
  - override /train: plain
  - override /augment: evgg16
  - override /model: evgg16

model:
  pretrained: true
train:
  steps: 10000
  batch_size: 64
  optimizer: sgd
  momentum: 0.9
  lr: 2e-3
  schedule: exponential
  decay_rate: 0.8
  decay_steps: 1000
