extends: tpnet_claims
title: LPFFNet against YOLOv9-C on all of SSDD, in folds that share no scene

rows:
  yolov9: {model: yolov9}
  lpffnet: {model: lpffnet}

cost_size: 640

tables:
  - &layout
    title: On SSDD's held-out scenes
    tests: [ssdd]
    columns: [ap50, ap75, ap]
    baseline: yolov9
    notes:
      - >-
        These are not the paper's conditions. It trains for 200 epochs on a random split of SSDD's
        images.
  - {<<: *layout, title: On HRSID with no fine-tuning, tests: [hrsid]}

claims:
  - {says: "LPFFNet has a higher AP50 than YOLOv9 on SSDD (Table 1)", published_gain: 2.1,
     row: lpffnet, metric: ap50, test: ssdd}
  - {says: "LPFFNet has a higher AP than YOLOv9 on SSDD (Table 1)", published_gain: 2.6,
     row: lpffnet, metric: ap, test: ssdd}
  - {says: LPFFNet is faster than YOLOv9, row: lpffnet, metric: fps}
  # The paper trains on HRSID, so it prints no figure for this one.
  - {says: LPFFNet has a higher AP than YOLOv9 on HRSID, row: lpffnet, metric: ap, test: hrsid}
