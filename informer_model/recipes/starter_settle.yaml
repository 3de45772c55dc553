# The starter, stage 7: it wins back the poles and riders that stage 6 lost on held-out frames.
# Fewer tokens merge, dice counts more, the crops are nearly whole frames, and the two small sets are drawn more often.
extends: starter_deep
init: runs/starter_deep/model
mix: [0.36, 0.18, 0.28, 0.07, 0.03, 0.08]
architecture:
  backbone: {merge_share: 0.5}
teaching: {share: 0.22}
augment: {crop: 532x336, late_crop: 616x392, late_share: 0.3, scale: [0.8, 1.35]}
hazards: {obstacle: 0.3, asphalt_sidewalk: 0.3}
optimize: {steps: 2000, learning_rate: 3.5e-4, warmup_steps: 30, average_share: 0.4}
loss: {dice_weight: 0.7}
update_scale: 0.8
seed: 11
