# For `informer ablation --config table4_small`: the paper's Table 4 with a ResNet-18 that trains.
extends: ablation
size: 352x256
architecture:
  backbone: {kind: resnet, source: microsoft/resnet-18, frozen: false}
augment: {crop: 224x192, scale: [0.9, 1.2]}
optimize: {steps: 300, backbone_rate: 0.05}
score: {data: [bdd100k:bdd100k, idda:idda:clear, idda:idda:rain]}
workers: 0
