# The paper's Table 1: Swin-B trained on Cityscapes. Whatever is not stated is the paper's recipe.
data_root: data
data: [cityscapes:cityscapes:train]
architecture:
  backbone: {drop_path: 0.3}
optimize: {checkpointing: true}  # for cards of 11 GB
score:
  data: [bdd100k:bdd100k:val, mapillary:mapillary:val, gta5:gta5:val, synthia:synthia:val, cityscapes:cityscapes:val]
  size: 1024
