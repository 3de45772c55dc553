out: runs/large_refine
data_root: data
data:
- cityscapes:cityscapes:train
- kitti:kitti
- camvid:camvid:train
- camvid:camvid:val
- idd:idd:train
unlabelled: []
teacher: null
teaching:
  frames: 1000
  topics: []
  share: 0.6
  min_confidence: 0.6
  size: null
  detector: null
  cache: null
  params: null
mix:
- 0.56
- 0.17
- 0.17
- 0.04
- 0.06
holdout: 0.06
holdout_cities:
- jena
- krefeld
- zurich
classes: null
init: runs/large_world/model
head_from: null
instance_crops: 0
architecture:
  backbone:
    kind: dinov2
    source: facebook/dinov2-base
    frozen: true
    drop_path: 0.0
    blocks:
    - 6
    - 12
    - 9
    - 12
    low_rank: 16
    low_rank_blocks: 3
    merge_share: 0.5
    merge_after: 2
  encoder_norm: true
  decoder_norm: true
  norm_axis: image
  width: 128
  mask_width: 128
  heads: 4
  points: 2
  pixel_layers: 2
  pixel_ffn: 256
  query_layers: 3
  query_ffn: 512
  queries: per_class
  detail_width: 32
  separable: true
  instance_width: 0
size:
- 728
- 420
augment:
  crop:
  - 476
  - 280
  scale:
  - 0.7
  - 1.4
  flip: 0.5
  color: 0.5
  blur: 0.1
  night: 0.05
  unlit: 0.14
  open_sky: 0.5
  rare: 0.45
  paste: 0.15
  late_crop:
  - 672
  - 392
  late_share: 0.15
hazards:
  obstacle: 0.35
  blocked_lens: 0.08
  own_vehicle: 0.15
  barrier: 0.12
  fog: 0.05
  snow: 0.05
  wet: 0.15
  reflection: 0.2
  asphalt_sidewalk: 0.25
  cutouts:
  - coco:coco
  - pets:pets
optimize:
  epochs: 50.0
  steps: 1400
  batch: 4
  accumulate: 2
  learning_rate: 0.0003
  backbone_rate: 0.7
  weight_decay: 0.05
  warmup_steps: 40
  power: 0.8
  clip: 1.0
  feature_dropout: 0.15
  average_share: 0.5
  mixed_precision: true
  checkpointing: false
  cached_steps: 0
loss:
  class_weight: 2.0
  mask_weight: 1.0
  dice_weight: 1.0
  no_object_weight: 0.1
  unlabelled_weight: 1.0
  points: 12544
  oversample: 3.0
  uncertain_share: 0.75
score:
  data: []
  size: null
  groups: true
  start: false
  backend: auto
  precision: fp32
seed: 6
workers: 0
save_every: 50
update_scale: 0.85
store: float16
licence: unspecified
