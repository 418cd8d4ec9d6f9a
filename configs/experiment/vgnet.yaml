# @package _global_
# Fan and Guan 2023. The paper gives no batch size.
defaults:
  - override /train: plain
  - override /augment: vgnet
  - override /model: vgnet

model:
  pretrained: true
train:
  steps: 5000
  eval_every: 25
  batch_size: 32
  optimizer: adam
  lr: 1e-3
  weight_decay: 5e-5
  l2: 0.12
  freeze: trunk
  views: 5
