# The model `large`, stage 5: as in stage 3, the last steps have little dice. Only the head learns.
extends: large_deep
init: runs/large_deep/model
augment: {crop: 616x364, late_crop: null}
optimize: {steps: 150, batch: 4, accumulate: 2, learning_rate: 1.5e-4, backbone_rate: 0, warmup_steps: 10, average_share: 0.6}
loss: {dice_weight: 0.1}
update_scale: 1
workers: 0
save_every: 25
seed: 17
