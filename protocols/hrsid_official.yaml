extends: ssdd_official
title: HRSID's official split, under LPFFNet's recipe and COCO's metrics

train: {dataset: hrsid}
recipe: {size: 800}

tests:
  hrsid_validation: {dataset: hrsid, part: validation}
  hrsid: {dataset: hrsid, part: test}

cost_size: 800

assumptions:
  B10: Tiles are used at their own 800 x 800.
