data:
- cityscapes:cityscapes:train
- kitti:kitti
- camvid:camvid:train
- camvid:camvid:val
- idd:idd:train
- bdd100k_lanes:bdd100k_lanes:val
unlabelled:
- bdd100k_unlabelled/day
- bdd100k_unlabelled/night
teacher: runs/large_settle/model
teaching:
  frames: 334
  topics: []
  share: 0.22
  min_confidence: 0.6
  size:
  - 952
  - 532
  detector: null
  cache: null
  params: null
mix:
- 0.28
- 0.13
- 0.42
- 0.08
- 0.02
- 0.07
holdout: 0.06
holdout_cities:
- jena
- krefeld
- zurich
classes: null
init: runs/starter_settle/model
fold_updates: if_reduced
head_from: null
instance_crops: 0
architecture:
  backbone:
    kind: dinov2
    source: facebook/dinov2-small
    frozen: true
    drop_path: 0.0
    blocks:
    - 6
    - 12
    - 9
    - 12
    low_rank: 32
    low_rank_blocks: 10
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
- 700
- 392
augment:
  crop:
  - 588
  - 392
  scale:
  - 0.85
  - 1.25
  flip: 0.5
  color: 0.5
  blur: 0.05
  night: 0.03
  unlit: 0.06
  open_sky: 0.5
  rare: 0.45
  paste: 0.15
  late_crop: null
  late_share: 0.3
hazards:
  obstacle: 0.3
  blocked_lens: 0.1
  own_vehicle: 0.15
  barrier: 0.12
  fog: 0.05
  snow: 0.05
  wet: 0.1
  reflection: 0.1
  asphalt_sidewalk: 0.3
  cutouts:
  - coco:coco
  - pets:pets
optimize:
  epochs: 50.0
  steps: 800
  batch: 4
  accumulate: 1
  learning_rate: 0.0003
  backbone_rate: 0.4
  weight_decay: 0.05
  warmup_steps: 30
  power: 0.8
  clip: 1.0
  feature_dropout: 0.05
  average_share: 0.5
  mixed_precision: true
  checkpointing: false
  cached_steps: 0
loss:
  class_weight: 2.0
  mask_weight: 1.0
  dice_weight: 0.7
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
seed: 13
workers: 0
save_every: 50
update_scale: 1.0
store: float16
licence: unspecified
