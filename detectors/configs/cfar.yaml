title: CFAR
origin: classical
about: >-
  A cell-averaging constant-false-alarm-rate detector: the classical floor. It has no weights, and
  is not trained.
module: detectors.cfar
model:
  type: CFAR
  target: 5 # the three windows, in pixels
  guard: 121
  background: 181
  factor: 8.0
  min_area_px: 12
  data_preprocessor:
    {type: DetDataPreprocessor, mean: [0, 0, 0], std: [255, 255, 255], bgr_to_rgb: true,
     pad_size_divisor: 32}
  test_cfg: {score_thr: 0.001, max_per_img: 300, nms: {type: none}}
assumptions:
  settings: >-
    The windows and the factor were chosen on the validation part of ssdd_to_hrsid, at its test
    size.
