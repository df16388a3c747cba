extends: ssdd_to_hrsid
title: Our quickest way to a good SSDD detector on a CPU with bfloat16 instructions

train: {validation: 0}
recipe: {precision: bfloat16}
rows:
  yolov11n: {model: yolov11n}
tests:
  ssdd: {dataset: ssdd, part: test, size: 416}
scoring: {threshold: best_f1}
