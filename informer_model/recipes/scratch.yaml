# A model from an Apache-2.0 backbone and your frames alone: informer train scratch data=folder:PATH
holdout: 0.15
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
augment: {crop: 448x336, scale: [0.75, 1.5], blur: 0.15, night: 0.1, rare: 0.3}
optimize: {steps: 400, batch: 4, learning_rate: 1.0e-3, backbone_rate: 0.5, warmup_steps: 20, clip: 1.0}
loss: {mask_weight: 1, dice_weight: 1}
workers: 1
save_every: 50
