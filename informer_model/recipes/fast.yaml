# The model `fast`: the starter, taught again at a quarter of the pixels.
extends: starter_taught
init: runs/starter_taught/model
size: 364x196
augment: {crop: 308x196, scale: [0.9, 1.3], blur: 0.1, rare: 0.4}
optimize: {steps: 440, batch: 2, learning_rate: 3.0e-4, feature_dropout: 0.05}
seed: 1
