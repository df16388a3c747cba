extends: ssdd_fast
title: What SSDD's overlapping images add to a score, at a short and a long schedule

# Single images are dealt to the folds, as in SSDD's official split, so most test images leak.
train: {dataset: ssdd, split: "80:20", folds: 5, validation: 0}

rows:
  short_clean: {model: yolov11n, title: "Short, without overlaps", recipe: {overlaps: drop}}
  short_leaky: {model: yolov11n, title: "Short, with overlaps", recipe: {overlaps: control}}
  long_clean:
    model: yolov11n
    title: Long, without overlaps
    recipe: &long {overlaps: drop, schedule: {length: 4000, warmup: 200}, average: {decay: 0.9965}}
  long_leaky: {model: yolov11n, title: "Long, with overlaps", recipe: {<<: *long, overlaps: control}}

tests:
  ssdd: {dataset: ssdd, part: test, size: 448}
  hrsid: {dataset: hrsid, part: all}

scoring: {threshold: best_f1}

tables:
  - &layout
    title: On SSDD's held-out images
    tests: [ssdd]
    columns: [ap50, ap75, ap]
    notes:
      - Within a fold, all rows have the same test images and the same number of training images.
  - <<: *layout
    title: On HRSID with no fine-tuning
    tests: [hrsid]
    notes:
      - No row has seen HRSID. A gain here would mean better training images, and not a leak.

claims:
  - {says: Overlaps raise AP on SSDD at the short schedule,
     row: short_leaky, against: [short_clean], metric: ap, test: ssdd}
  - {says: Overlaps raise AP on SSDD at the long schedule,
     row: long_leaky, against: [long_clean], metric: ap, test: ssdd}
  - {says: Overlaps raise AP50 on SSDD at the short schedule,
     row: short_leaky, against: [short_clean], metric: ap50, test: ssdd}
  - {says: Overlaps raise AP50 on SSDD at the long schedule,
     row: long_leaky, against: [long_clean], metric: ap50, test: ssdd}
  - {says: Overlaps raise AP on HRSID at the short schedule,
     row: short_leaky, against: [short_clean], metric: ap, test: hrsid}
  - {says: Overlaps raise AP on HRSID at the long schedule,
     row: long_leaky, against: [long_clean], metric: ap, test: hrsid}
