# For `informer ablation`: the paper's Table 4 with a small head on a frozen Swin-T.
data: [camvid:camvid:train]
classes: [road, sidewalk, building, fence, pole, traffic sign, vegetation, sky, person, rider, car]
size: 480x352
architecture:
  backbone: {kind: swin, source: microsoft/swin-tiny-patch4-window7-224, frozen: true}
  width: 64
  mask_width: 64
  heads: 2
  points: 2
  pixel_layers: 1
  pixel_ffn: 128
  query_layers: 3
  query_ffn: 256
  queries: per_class
augment: {crop: 448x320, scale: [0.95, 1.3]}
optimize: {steps: 500, batch: 2, learning_rate: 2.0e-3, warmup_steps: 25, clip: 1.0}
loss: {mask_weight: 1, dice_weight: 1}
score: {data: [kitti:kitti, bdd100k:bdd100k, idda:idda:clear, idda:idda:rain], groups: true}
