extends: lpffnet_ssdd
title: LPFFNet against its baselines on HRSID (Table 2)

train: {dataset: hrsid}

tests:
  hrsid_validation: {dataset: hrsid, part: validation, size: 640}
  hrsid: {dataset: hrsid, part: test, size: 640}

tables:
  - title: Table 2. Results on HRSID
    tests: [hrsid]
    columns: [precision, recall, ap50, ap, params_fused, params, fps]
    conventions: true
    published: lpffnet 2
    notes:
      - HRSID's tiles overlap, so a random split puts many ships on both sides.
    errata:
      - The printed sizes of RetinaNet, CenterNet, YOLOv7 and YOLOv8 match no stock model.

claims:
  - {says: LPFFNet has the highest AP50 on HRSID, row: lpffnet, metric: ap50, test: hrsid}
  - {says: LPFFNet has the highest AP on HRSID, row: lpffnet, metric: ap, test: hrsid}
  - {says: LPFFNet has the highest precision on HRSID, row: lpffnet, metric: precision, test: hrsid}
  - {says: LPFFNet has the highest recall on HRSID, row: lpffnet, metric: recall, test: hrsid}
  - {says: LPFFNet is the fastest, row: lpffnet, metric: fps}
