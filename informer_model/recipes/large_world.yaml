# The model `large`, stage 1: the head of starter_world_long on a larger backbone, from labelled data alone.
extends: starter_weather
init: null
head_from: runs/starter_world_long/model
data: [cityscapes:cityscapes:train, kitti:kitti, camvid:camvid:train, camvid:camvid:val, idd:idd:train]
mix: [0.56, 0.17, 0.17, 0.04, 0.06]
size: 728x420
architecture:
  backbone: {source: facebook/dinov2-base, low_rank_blocks: 3}
augment: {unlit: 0.14, late_crop: null}
hazards: {own_vehicle: 0.25}
optimize: {steps: 5000, cached_steps: 2500, backbone_rate: 0.7}
seed: 3
