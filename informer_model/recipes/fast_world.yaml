# The model `fast`, stage 1: starter_deep, trained again at a quarter of the pixels.
extends: starter_deep
init: runs/starter_deep/model
size: 364x196
architecture:
  backbone: {merge_share: 0.45}
augment: {crop: 308x196, late_crop: null, scale: [0.85, 1.35], blur: 0.1}
optimize: {steps: 3600, accumulate: 1, learning_rate: 5.0e-4}
seed: 2
