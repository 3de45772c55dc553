# The starter, stage 2: wider crops, more noise, and the mean of the weights on the way.
extends: starter
init: runs/starter/model
augment: {crop: 420x308, late_crop: null, scale: [0.7, 1.4], blur: 0.2, night: 0.15, rare: 0.55, paste: 0.3}
optimize: {steps: 600, learning_rate: 5.0e-4, warmup_steps: 20, backbone_rate: 0.4, power: 0.3, feature_dropout: 0.15, average_share: 0.85}
update_scale: 0.7
seed: 1
