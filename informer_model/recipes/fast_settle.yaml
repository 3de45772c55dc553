# The model `fast`, stage 2: whole frames, with large_deep as the teacher. Fewer tokens merge, since held-out frames
# scored higher.
extends: starter_settle
init: runs/fast_world/model
mix: [0.33, 0.16, 0.34, 0.07, 0.03, 0.07]
teacher: runs/large_deep/model
teaching: {size: null, cache: runs/deep_labels}
size: 364x196
architecture:
  backbone: {merge_share: 0.35}
augment: {crop: 336x196, late_crop: null, scale: [0.9, 1.3]}
optimize: {steps: 1800, accumulate: 1}
loss: {dice_weight: 1}
update_scale: 1
seed: 12
