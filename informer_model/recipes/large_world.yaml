# The next `large`: the next starter's head on a larger backbone, from labelled data alone.
extends: starter
head_from: runs/starter_world_long/model
data: [cityscapes:cityscapes:train, kitti:kitti, camvid:camvid:train, camvid:camvid:val, idd:idd:train]
mix: [0.56, 0.17, 0.17, 0.04, 0.06]
holdout_cities: [jena, krefeld, zurich]
classes: null
architecture:
  backbone: {source: facebook/dinov2-base, low_rank_blocks: 3, merge_share: 0.5, merge_after: 2}
  separable: true
augment: {crop: 476x280, late_crop: null, scale: [0.7, 1.4], blur: 0.1, night: 0.05, unlit: 0.14, open_sky: 0.5, rare: 0.45}
hazards:
  obstacle: 0.35
  blocked_lens: 0.1
  own_vehicle: 0.25
  barrier: 0.12
  fog: 0.05
  snow: 0.05
  wet: 0.07
  asphalt_sidewalk: 0.35
  cutouts: [coco:coco, pets:pets]
optimize: {steps: 5000, cached_steps: 2500, accumulate: 2, learning_rate: 5.0e-4, backbone_rate: 0.7, warmup_steps: 40, power: 0.8, feature_dropout: 0.15, average_share: 0.45}
score: {data: [], groups: true, backend: auto}
save_every: 50
seed: 3
