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
