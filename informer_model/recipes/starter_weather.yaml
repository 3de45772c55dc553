# The starter, stage 5: fewer pixels for speed, and more night, snow, rain and asphalt sidewalks.
extends: starter_world_long
init: runs/starter_world_long/model
mix: [0.48, 0.16, 0.18, 0.05, 0.05, 0.08]
size: 672x392
augment: {crop: 476x280, unlit: 0.12, open_sky: 0.5, night: 0.05, blur: 0.1, late_crop: 616x364, late_share: 0.12}
hazards: {snow: 0.05, wet: 0.07, asphalt_sidewalk: 0.35}
optimize: {steps: 6000, learning_rate: 5.0e-4, backbone_rate: 0.35, feature_dropout: 0.15, average_share: 0.45}
seed: 4
