# @package _global_
# A good answer in the least time: a strong trunk on small pictures.
defaults:
  - override /train: finetune
  - override /model: other

model:
  name: convnext_tiny.fb_in22k_ft_in1k
data:
  size: 128
train:
  epochs: 5
  batch_size: 16
  lr: 3e-4
  layer_decay: 0.5
