# Row 2 of the paper's Table 4: the encoder norm alone.
extends: cityscapes
architecture: {encoder_norm: true, decoder_norm: false}
