# For `make ablation`: the paper's protocol, with a Swin-T that trains, at the size that two core-hours with bf16 allow.
extends: ablation
data: [cityscapes:cityscapes:train]
classes: null
size: 576x288
architecture:
  backbone: {frozen: false}
augment: {crop: 320x224, scale: [0.8, 1.3], rare: 0.5}
optimize: {steps: 1300, learning_rate: 1.5e-3, backbone_rate: 0.03}
score: {data: [bdd100k:bdd100k, kitti:kitti, idda:idda:clear, idda:idda:rain], groups: false}
workers: 0
save_every: 100
