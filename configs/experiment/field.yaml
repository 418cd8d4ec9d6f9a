# @package _global_
# For photos unlike the training set; with model.pretrained, for a few labelled ones of them.
defaults:
  - override /train: finetune
  - override /model: other

model:
  name: convnext_tiny.fb_in22k_ft_in1k
augment:
  scenes: 0.8
  brightness: 0.3
  saturation: 0.3
train:
  views: 4
  head_steps: 800
  head_lr: 1e-3
  # Brief, since a long fit to the lab does not travel. Thirty field photos get all 25 epochs.
  epochs: 25
  steps: 60
  eval_every: 60
  batch_size: 16
  freeze: 0.3
  lr: 2e-4
  class_weights: balanced
  keep: last # Validation photos from the lab cannot tell which weights travel.
