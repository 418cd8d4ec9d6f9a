# @package _global_
defaults:
  - override /train: quick

model:
  name: dinov2_small
