extends: ssdd_to_hrsid
title: Our quickest way to a good SSDD detector on a CPU with bfloat16 instructions

train: {validation: 0}
recipe: # as long as fits in half of the peer's 20 minutes
  precision: bfloat16
  schedule: {length: 4600, warmup: 230}
rows:
  yolov11n: {model: yolov11n}
tests:
  ssdd: {dataset: ssdd, part: test, size: 416}
scoring: {threshold: best_f1}
