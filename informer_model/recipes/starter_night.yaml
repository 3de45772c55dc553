# The next starter, stage 4: the next `large` teaches it on US dashcam frames, by night and by day.
# It has more pixels than stage 3, since every held-out set scored higher with them.
extends: starter_weather
init: runs/starter_weather/model
teacher: runs/large_world/model
unlabelled: [bdd100k_unlabelled/day, bdd100k_unlabelled/night]
size: 728x420
teaching: {frames: 500, share: 0.3, cache: runs/teacher_labels}
optimize: {steps: 2000, learning_rate: 3.0e-4}
seed: 5
