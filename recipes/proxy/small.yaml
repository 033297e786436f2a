# The small size of searches and studies. Its depth, width and resolution shrink every network that is tried.
description: "Proxy task: a miniature network for 45,000 images, on any data set"
model: {name: b0, depth: 0.5, width: 0.25, resolution: 24, crop_share: 1, dropout: 0, drop_path: 0, zero_residuals: true}
data: {tuning: true}
augment: {crop: none, flip: 0.5, policy: none}
optimizer: {name: adamw, lr: 0.004, weight_decay: 0.01, clip_norm: 1}
schedule:
  name: cosine
  steps: 350
  batch_size: 128
  warmup_epochs: 100  # A tenth of the run, however many epochs its steps come to.
  written_for_epochs: 1000
batch_norm: {momentum: 0.1}
ema: {decay: 0}
selection: {checkpoint: last, weights: raw, every_epochs: 1000000}
adapt: [schedule.warmup_epochs]
