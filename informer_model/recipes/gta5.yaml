# The paper's Table 2: Swin-B trained on the train split of GTA5.
extends: cityscapes
data: [gta5:gta5:train]
score:
  data: [cityscapes:cityscapes:val, bdd100k:bdd100k:val, mapillary:mapillary:val, synthia:synthia:val]
