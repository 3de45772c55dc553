# Beyond the paper: a frozen DINOv2 with low-rank updates, which merge into the weights on export.
extends: cityscapes
architecture:
  backbone: {kind: dinov2, source: facebook/dinov2-base, frozen: true, drop_path: 0, low_rank: 16, low_rank_blocks: 8}
size: 1568x784
augment: {crop: 784x532}
optimize: {backbone_rate: 1}
score: {size: 784}
