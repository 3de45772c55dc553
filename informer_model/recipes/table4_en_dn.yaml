# Row 4 of the paper's Table 4: both norms, the same run as Table 1.
extends: cityscapes
architecture: {encoder_norm: true, decoder_norm: true}
