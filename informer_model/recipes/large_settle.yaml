# The model `large`, stage 3. Dice grows the bonnet into the road, so the last steps have little of it.
extends: large_refine
init: runs/large_refine/model
augment: {late_share: 0.2}
optimize: {steps: 360, learning_rate: 2.5e-4, warmup_steps: 20}
loss: {dice_weight: 0.1}
update_scale: 1
seed: 7
