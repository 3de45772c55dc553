# Row 1 of the paper's Table 4: Mask2Former.
extends: cityscapes
architecture: {encoder_norm: false, decoder_norm: false}
