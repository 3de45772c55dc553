# The model `large`, stage 2: it learns to see through a wet or mirroring windscreen, and ends on almost whole frames.
extends: large_world
init: runs/large_world/model
head_from: null
augment: {late_crop: 672x392, late_share: 0.15}
hazards: {own_vehicle: 0.15, blocked_lens: 0.08, wet: 0.15, reflection: 0.2, asphalt_sidewalk: 0.25}
optimize: {steps: 1400, cached_steps: 0, learning_rate: 3.0e-4, average_share: 0.5}
update_scale: 0.85
seed: 6
