# The starter, stage 5: fewer pixels and tokens for speed, and more night, snow and rain.
extends: starter_world_long
init: runs/starter_world_long/model
size: 672x392
architecture:
  backbone: {merge_share: 0.6}
augment: {unlit: 0.14, open_sky: 0.5, night: 0.06, late_share: 0.12}
hazards: {snow: 0.06, wet: 0.08}
optimize: {steps: 6000, learning_rate: 5.0e-4, feature_dropout: 0.1}
seed: 4
