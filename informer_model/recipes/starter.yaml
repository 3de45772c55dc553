# The default model, stage 1: 14 classes from two cities. `make starter` runs all stages.
data: [camvid:camvid:train, camvid:camvid:val, kitti:kitti]
mix: [0.48, 0.14, 0.38]
holdout: 0.06
classes: [road, sidewalk, building, wall, fence, pole, traffic light, traffic sign, vegetation, terrain, sky, person, rider, car]
size: 728x420
architecture:
  backbone: {kind: dinov2, source: facebook/dinov2-small, frozen: true, blocks: [6, 12, 9, 12], low_rank: 16, low_rank_blocks: 5}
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
augment: {crop: 392x308, late_crop: 560x392, late_share: 0.1, scale: [0.75, 1.5], blur: 0.15, night: 0.1, rare: 0.5, paste: 0.15}
optimize: {steps: 2400, batch: 4, learning_rate: 1.0e-3, backbone_rate: 0.7, warmup_steps: 60, clip: 1.0}
loss: {mask_weight: 1, dice_weight: 1}
score: {data: [idda:idda:clear, idda:idda:rain], groups: true}
workers: 0
save_every: 100
store: float16
