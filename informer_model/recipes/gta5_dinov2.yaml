# Beyond the paper: cityscapes_dinov2, trained on the train split of GTA5.
extends: cityscapes_dinov2
data: [gta5:gta5:train]
score:
  data: [cityscapes:cityscapes:val, bdd100k:bdd100k:val, mapillary:mapillary:val, synthia:synthia:val]
