# The model `fast`, stage 3. As in starter_finish, CamVid's training frames are drawn more often.
extends: fast_settle
init: runs/fast_settle/model
mix: [0.28, 0.13, 0.42, 0.08, 0.02, 0.07]
augment: {crop: 336x224, scale: [0.95, 1.25], blur: 0.05}
optimize: {steps: 800, learning_rate: 3.0e-4, feature_dropout: 0.05, average_share: 0.5}
seed: 18
