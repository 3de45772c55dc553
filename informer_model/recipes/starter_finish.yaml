# The starter, stage 8. Stage 7 fitted CamVid's training frames less well than starter_refine, so they are drawn more often.
extends: starter_settle
init: runs/starter_settle/model
mix: [0.28, 0.13, 0.42, 0.08, 0.02, 0.07]
augment: {crop: 588x392, late_crop: null, scale: [0.85, 1.25], blur: 0.05}
optimize: {steps: 800, learning_rate: 3.0e-4, feature_dropout: 0.05, average_share: 0.5}
update_scale: 1
seed: 13
