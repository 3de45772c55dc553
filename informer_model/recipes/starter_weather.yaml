# The second stage of the default model: other skies, haze and compression, and more of KITTI's sharper labels.
extends: starter
init: runs/starter/model
seed: 1
mix: [0.42, 0.1, 0.48]
augment: {weather: 0.4, scale: [0.7, 1.4], late_share: 0.12}
optimize: {steps: 800, learning_rate: 5.0e-4, backbone_rate: 0.6, warmup_steps: 30}
