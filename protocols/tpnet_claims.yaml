extends: ssdd_fast
title: TPNet's ablations on all of SSDD, in folds that share no scene

train: {dataset: ssdd, split: by_scene, folds: 5, validation: 0}

rows:
  tpnet: {model: tpnet, set: &eq_6 {centre_label: printed}}
  narrow_label: {model: tpnet}
  stride_8: {model: tpnet, title: Stride 8, set: {<<: *eq_6, stride: 8}}
  plain: {model: tpnet, title: Plain convolutions, set: {<<: *eq_6, block: plain}}
  no_dfrm: {model: tpnet, title: Without DFRM, set: {<<: *eq_6, dfrm: false}}
  no_rbh: {model: tpnet, title: Without RBH, set: {<<: *eq_6, rbh: false, box_loss_weight: 2.0}}
  no_rsb: {model: tpnet, title: Without RSB, set: {<<: *eq_6, rsb: false}}
  giou: {model: tpnet, title: Plain GIoU, set: {<<: *eq_6, box_loss: giou}}
  se: {model: tpnet, title: SE for WSE, set: {<<: *eq_6, attention: se}}
  yolov11n: {model: yolov11n}

tests:
  ssdd: {dataset: ssdd, part: test, size: 448}
  hrsid: {dataset: hrsid, part: all}

scoring: {threshold: best_f1}

tables:
  - &layout
    title: On SSDD's held-out scenes
    tests: [ssdd]
    columns: [ap50, ap75, ap]
    baseline: tpnet
    notes:
      - >-
        These are not the paper's conditions. It trains on SAR-Ship-Dataset under AdamW, shows each
        model 2.3 million images, and tests on SSDD with no fine-tuning.
  - {<<: *layout, title: On HRSID with no fine-tuning, tests: [hrsid]}

claims:
  - {says: "A stride of 4 raises AP over a stride of 8 on SSDD (Table 8)", published_gain: 4.5,
     row: tpnet, against: [stride_8], metric: ap, test: ssdd}
  - {says: "MBlock raises AP over plain convolutions on SSDD (Table 9)", published_gain: 7.3,
     row: tpnet, against: [plain], metric: ap, test: ssdd}
  - {says: "DFRM raises AP on SSDD (Table 11)", published_gain: 2.4,
     row: tpnet, against: [no_dfrm], metric: ap, test: ssdd}
  - {says: "RBH raises AP on SSDD (Table 12)", published_gain: 1.8,
     row: tpnet, against: [no_rbh], metric: ap, test: ssdd}
  - {says: "RSB raises AP on SSDD (Table 13)", published_gain: 1.8,
     row: tpnet, against: [no_rsb], metric: ap, test: ssdd}
  - {says: "WGIoU raises AP over GIoU on SSDD (Table 14)", published_gain: 4.7,
     row: tpnet, against: [giou], metric: ap, test: ssdd}
  - {says: "WSE raises AP over SE on SSDD (Table 15)", published_gain: 4.8,
     row: tpnet, against: [se], metric: ap, test: ssdd}
  - {says: "A stride of 4 raises AP over a stride of 8 on HRSID (Table 8)", published_gain: 9.6,
     row: tpnet, against: [stride_8], metric: ap, test: hrsid}
  - {says: "MBlock raises AP over plain convolutions on HRSID (Table 9)", published_gain: 6.4,
     row: tpnet, against: [plain], metric: ap, test: hrsid}
  - {says: "DFRM raises AP on HRSID (Table 11)", published_gain: -1.6,
     row: tpnet, against: [no_dfrm], metric: ap, test: hrsid}
  - {says: "RBH raises AP on HRSID (Table 12)", published_gain: 2.3,
     row: tpnet, against: [no_rbh], metric: ap, test: hrsid}
  - {says: "RSB raises AP on HRSID (Table 13)", published_gain: 1.7,
     row: tpnet, against: [no_rsb], metric: ap, test: hrsid}
  - {says: "WGIoU raises AP over GIoU on HRSID (Table 14)", published_gain: 5.7,
     row: tpnet, against: [giou], metric: ap, test: hrsid}
  - {says: "WSE raises AP over SE on HRSID (Table 15)", published_gain: 2.7,
     row: tpnet, against: [se], metric: ap, test: hrsid}
  # These are our own questions, and not the paper's.
  - {says: The narrow label raises AP over Eq. 6's on SSDD,
     row: narrow_label, against: [tpnet], metric: ap, test: ssdd}
  - {says: TPNet has a higher AP than YOLOv11n on SSDD,
     row: tpnet, against: [yolov11n], metric: ap, test: ssdd}
  - {says: The narrow label raises AP over Eq. 6's on HRSID,
     row: narrow_label, against: [tpnet], metric: ap, test: hrsid}
  - {says: TPNet has a higher AP than YOLOv11n on HRSID,
     row: tpnet, against: [yolov11n], metric: ap, test: hrsid}
