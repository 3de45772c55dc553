# Learn your own roads without labels: informer train adapt unlabelled=LOGS [init=MODEL] [teacher=MODEL] [data=...]
init: starter
holdout: 0.15
augment: {crop: 420x308, scale: [0.7, 1.4], blur: 0.25, night: 0.1, unlit: 0.1, rare: 0.5, paste: 0.3}
optimize: {steps: 400, batch: 4, learning_rate: 3.0e-4, backbone_rate: 0.7, warmup_steps: 20, power: 0.6, clip: 1.0, feature_dropout: 0.1, average_share: 0.5}
loss: {mask_weight: 1, dice_weight: 1}
workers: 1
save_every: 50
