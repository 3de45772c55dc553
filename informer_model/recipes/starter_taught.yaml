# What `fast` starts from: the starter, taught by the recipe `large` on US dashcam frames by day and by night.
extends: adapt
init: runs/starter_refine/model
teacher: runs/large/model
data: [camvid:camvid:train, camvid:camvid:val, kitti:kitti]
mix: [0.48, 0.14, 0.38]
holdout: 0.06
classes: [road, sidewalk, building, wall, fence, pole, traffic light, traffic sign, vegetation, terrain, sky, person, rider, car, truck, bus, train, motorcycle, bicycle]
unlabelled: [bdd100k_unlabelled/day, bdd100k_unlabelled/night]
teaching: {frames: 112, share: 0.5, size: 644x364, detector: facebook/detr-resnet-50, cache: runs/teacher_labels}
augment: {crop: 392x280, rare: 0.55, night: 0.05, unlit: 0.2}
optimize: {steps: 480, batch: 2, learning_rate: 2.5e-4}
score: {groups: true, start: false, backend: auto}
workers: 0
store: float16
