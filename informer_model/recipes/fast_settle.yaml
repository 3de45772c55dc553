# The next `fast`, stage 2: the mix of starter_settle on whole frames. Fewer tokens merge, since held-out frames scored higher.
extends: starter_settle
init: runs/fast_world/model
size: 364x196
architecture:
  backbone: {merge_share: 0.35}
augment: {crop: 336x196, late_crop: null, scale: [0.9, 1.3]}
optimize: {steps: 1800, accumulate: 1}
loss: {dice_weight: 1}
update_scale: 1
seed: 12
