# @package _global_
# For photos unlike the training set; with model.pretrained, for a few labelled ones of them.
augment:
  scenes: 0.6
  crop: 0.4
  brightness: 0.3
  saturation: 0.3
train:
  epochs: 20
  steps: 400
  eval_every: 200
  lr: 4e-5
  class_weights: balanced
  keep: last # Validation photos from the lab cannot tell which weights travel.
