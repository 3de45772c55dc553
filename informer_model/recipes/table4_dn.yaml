# Row 3 of the paper's Table 4: the decoder norm alone.
extends: cityscapes
architecture: {encoder_norm: false, decoder_norm: true}
