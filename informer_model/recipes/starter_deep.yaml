# The starter, stage 6: every block after the merge learns, and `large` teaches it on US dashcam frames by day and night.
# The teacher gets more pixels than usual, since held-out frames scored higher with them.
extends: starter_weather
init: runs/starter_weather/model
mix: [0.54, 0.11, 0.15, 0.04, 0.06, 0.1]
teacher: runs/large_settle/model
unlabelled: [bdd100k_unlabelled/day, bdd100k_unlabelled/night]
size: 700x392
architecture:
  backbone: {low_rank: 32, low_rank_blocks: 10, merge_share: 0.6}
teaching: {frames: 334, share: 0.3, size: 952x532, cache: runs/settle_labels}
augment: {late_crop: 672x392, late_share: 0.1, unlit: 0.06, night: 0.03}
hazards: {obstacle: 0.4, wet: 0.1, reflection: 0.1, asphalt_sidewalk: 0.25}
optimize: {steps: 3600, learning_rate: 4.0e-4, backbone_rate: 0.4, warmup_steps: 60, feature_dropout: 0.1}
loss: {dice_weight: 0.3}
seed: 9
