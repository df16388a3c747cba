extends: ssdd_fast
title: What SSDD's overlapping images add to a score, after 500 steps

# Single images are dealt to the folds, as in SSDD's official split, so most test images leak.
train: {dataset: ssdd, split: "80:20", folds: 5, validation: 0}

recipe: {schedule: {length: 500, warmup: 25}, average: {decay: 0.972}}

rows:
  clean: {model: yolov11n, title: YOLOv11n without overlaps, recipe: {overlaps: drop}}
  leaky: {model: yolov11n, title: YOLOv11n with overlaps, recipe: {overlaps: control}}

tests:
  ssdd: {dataset: ssdd, part: test, size: 448}

scoring: {threshold: best_f1}

tables:
  - title: On SSDD's held-out images
    tests: [ssdd]
    columns: [ap50, ap75, ap]
    baseline: clean
    notes:
      - Within a fold, both rows have the same test images and the same number of training images.

claims:
  - {says: Overlaps raise AP on SSDD, row: leaky, against: [clean], metric: ap, test: ssdd}
  - {says: Overlaps raise AP50 on SSDD, row: leaky, against: [clean], metric: ap50, test: ssdd}
