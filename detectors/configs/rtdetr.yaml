title: RT-DETR
origin: port
about: >-
  Zhao et al. 2023 (arXiv:2304.08069): RT-DETR-L in Ultralytics' form, with HGNetv2.
module: detectors.rtdetr.detector
model:
  type: RTDETR
  data_preprocessor:
    {type: DetDataPreprocessor, mean: [0, 0, 0], std: [255, 255, 255], bgr_to_rgb: true,
     pad_size_divisor: 32}
  test_cfg: {score_thr: 0.001, max_per_img: 300, nms: {type: none}}
