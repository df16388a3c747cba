# Settles TPNet's assumption A8 on validation images alone.
extends: ssdd_to_hrsid
title: The width of TPNet's centre label
rows:
  printed: {model: tpnet, set: {centre_label: printed}}
  narrow: {model: tpnet}
tests:
  ssdd_validation: {dataset: ssdd, part: validation, size: 416}
seeds: [0, 1, 2]
budget: 0.12
