out: run
data_root: .
data:
- folder:data
mix: null
holdout: 0.2
classes: null
init: null
architecture:
  backbone:
    kind: dinov2
    source: backbone
    frozen: true
    drop_path: 0.0
    blocks: null
    low_rank: 2
    low_rank_blocks: 2
  encoder_norm: true
  decoder_norm: true
  norm_axis: image
  width: 32
  mask_width: 32
  heads: 2
  points: 2
  pixel_layers: 1
  pixel_ffn: 32
  query_layers: 3
  query_ffn: 32
  queries: per_class
  detail_width: 8
size:
- 224
- 168
augment:
  crop:
  - 168
  - 140
  scale:
  - 0.8
  - 1.2
  flip: 0.5
  color: 0.0
  blur: 0.0
  night: 0.0
  rare: 0.0
  paste: 0.0
  late_crop: null
  late_share: 0.15
optimize:
  epochs: 50.0
  steps: 80
  batch: 2
  accumulate: 1
  learning_rate: 0.005
  backbone_rate: 0.1
  weight_decay: 0.05
  warmup_steps: 0
  power: 0.9
  clip: 1.0
  feature_dropout: 0.0
  average_share: 0.0
  mixed_precision: false
  checkpointing: false
loss:
  class_weight: 2.0
  mask_weight: 5.0
  dice_weight: 5.0
  no_object_weight: 0.1
  points: 256
  oversample: 3.0
  uncertain_share: 0.75
score:
  data: []
  size: null
  groups: false
seed: 0
workers: 0
save_every: 76
update_scale: 1.0
store: float32
licence: unspecified
