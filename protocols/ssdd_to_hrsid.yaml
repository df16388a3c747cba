format: 1
title: Train on SSDD, then test on SSDD and, with no fine-tuning, on HRSID. Sized for two CPU cores

train: {dataset: ssdd, split: official, validation: 0.1}

recipe:
  size: 192
  batch: 16
  optimizer: {kind: adamw, learning_rate: 0.003, weight_decay: 0.05, clip_norm: 10}
  schedule: {unit: steps, length: 2800, warmup: 140, curve: cosine}
  average: {decay: 0.995}
  augment: {kind: zoom_crop, long_side: [240, 560], on_ship: 0.8, gain: 0.3}

rows:
  cfar: {model: cfar}
  yolov11n: {model: yolov11n}
  tpnet: {model: tpnet}

tests:
  ssdd_validation: {dataset: ssdd, part: validation, size: 416}
  ssdd: {dataset: ssdd, part: test, size: 416}
  hrsid: {dataset: hrsid, part: all}

scoring: {score_floor: 0.02, threshold: validation}
