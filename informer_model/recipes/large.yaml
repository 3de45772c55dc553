# The teacher of `fast`, from labelled data alone. Its head starts as the one that starter_refine trained.
extends: starter
head_from: runs/starter_refine/model
mix: [0.42, 0.13, 0.45]
classes: null
architecture:
  backbone: {source: facebook/dinov2-base, low_rank_blocks: 3}
augment: {crop: 392x280, late_crop: null, scale: [0.7, 1.4], blur: 0.2, night: 0.05, unlit: 0.2, rare: 0.6, paste: 0.3}
optimize: {steps: 400, batch: 2, learning_rate: 4.0e-4, warmup_steps: 20, backbone_rate: 1, power: 0.6, feature_dropout: 0.05, average_share: 0.5}
save_every: 50
score: {data: [], groups: true, backend: auto}
