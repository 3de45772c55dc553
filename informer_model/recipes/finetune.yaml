# Your own classes, from a few hundred labelled frames: informer train finetune data=folder:PATH
init: starter
holdout: 0.15
augment: {crop: 448x336, scale: [0.75, 1.5], blur: 0.15, night: 0.1, rare: 0.3}
optimize: {steps: 400, batch: 4, learning_rate: 5.0e-4, backbone_rate: 0.2, warmup_steps: 20, clip: 1.0}
workers: 1
save_every: 50
