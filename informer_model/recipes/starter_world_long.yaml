# The starter, stage 4. It merges fewer tokens than stage 3, whose share cost poles and sidewalks on held-out frames.
extends: starter_world
init: runs/starter_world/model
mix: [0.52, 0.15, 0.15, 0.03, 0.06, 0.09]
architecture:
  backbone: {merge_share: 0.5, merge_after: 2}
augment: {late_crop: 560x392, late_share: 0.08}
optimize: {steps: 3400, learning_rate: 6.0e-4, average_share: 0.35}
seed: 1
