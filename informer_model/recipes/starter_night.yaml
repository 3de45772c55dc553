# The next starter, stage 4: the next `large` teaches it on US dashcam frames, by night and by day.
# It has more pixels than stage 3, and so has its teacher, since held-out frames scored higher with them.
extends: starter_weather
init: runs/starter_weather/model
mix: [0.32, 0.15, 0.33, 0.12, 0.02, 0.06]
teacher: runs/large_world/model
unlabelled: [bdd100k_unlabelled/day, bdd100k_unlabelled/night]
size: 728x420
teaching: {frames: 334, share: 0.3, size: 952x532, cache: runs/teacher_labels}
augment: {unlit: 0.06, night: 0.03, late_crop: 672x392, late_share: 0.1}
hazards: {blocked_lens: 0.08, wet: 0.1, reflection: 0.12, asphalt_sidewalk: 0.3}
optimize: {steps: 3600, learning_rate: 4.0e-4}
update_scale: 0.85
seed: 5
