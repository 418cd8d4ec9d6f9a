# For random weights.
epochs: 30
optimizer: adamw
lr: 1e-3
weight_decay: 0.05
schedule: cosine
warmup: 0.1
label_smoothing: 0.1
