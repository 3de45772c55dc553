# The teacher of fast_settle, sized for a GPU: `large`, with nine blocks that learn, on almost whole frames.
extends: large_settle
init: runs/large_settle/model
mix: [0.52, 0.14, 0.22, 0.05, 0.07]
architecture:
  backbone: {low_rank_blocks: 9}
augment: {crop: 532x336, late_crop: 672x392, late_share: 0.15, scale: [0.75, 1.4]}
hazards: {obstacle: 0.4, own_vehicle: 0.22, wet: 0.1, reflection: 0.15}
optimize: {steps: 3500, batch: 24, accumulate: 1, learning_rate: 7.0e-4, backbone_rate: 0.4, warmup_steps: 60, average_share: 0.35}
loss: {dice_weight: 0.4}
update_scale: 0.9
workers: 14
save_every: 500
seed: 14
