# @package _global_
# A good answer in less time: the last three blocks of a shortened DINOv2-S, on small pictures.
defaults:
  - override /train: quick
  - override /model: other

model:
  name: dinov2_short
data:
  size: 154
augment:
  flip_vertical: 0.5
  quarter_turns: false
  crop: 0.8
  rotate: [0, 0]
  brightness: 0
  contrast: 0
  saturation: 0
  hue: 0
train:
  head_steps: 0 # Its pass over the photos costs more than it saves.
  freeze: 0.66
  epochs: 3
  steps: 320
  batch_size: 8
  eval_every: 0.5
  lr: 3e-4
  warmup: 0.2
