# The starter, stage 3: it learns from 15 more cities and India, with merged tokens and hazards.
extends: starter
init: runs/starter_refine/model
data:
  - cityscapes:cityscapes:train
  - kitti:kitti
  - camvid:camvid:train
  - camvid:camvid:val
  - idd:idd:train
  - bdd100k_lanes:bdd100k_lanes:val
mix: [0.57, 0.11, 0.08, 0.02, 0.1, 0.12]
holdout_cities: [jena, krefeld, zurich]
classes: null
architecture:
  backbone: {merge_share: 0.7, merge_after: 3}
  separable: true
augment: {crop: 420x308, late_crop: null, scale: [0.7, 1.4], night: 0.08, unlit: 0.08, rare: 0.45}
hazards: {obstacle: 0.35, blocked_lens: 0.1, own_vehicle: 0.15, barrier: 0.12, fog: 0.05, cutouts: [coco:coco, pets:pets]}
optimize: {steps: 1800, accumulate: 2, learning_rate: 8.0e-4, backbone_rate: 0.5, warmup_steps: 40, power: 0.8, feature_dropout: 0.05, average_share: 0.25}
score: {data: [], start: false, backend: auto}
save_every: 50
