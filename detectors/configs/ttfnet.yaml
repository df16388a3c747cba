title: TTFNet
origin: port
about: Liu et al. 2020 (arXiv:1909.00700), with Darknet-53, as PaddleDetection 2.6 configures it.
module: detectors.centres.ttfnet
named_layers: true
reference: # with one class
  source: PaddleDetection 2.6
  check: same outputs and losses
  params: 45722294
  macs: 12218269696
  side: 256
model:
  type: TTFNet
  data_preprocessor:
    {type: DetDataPreprocessor, mean: [123.675, 116.28, 103.53], std: [58.395, 57.12, 57.375],
     bgr_to_rgb: true, pad_size_divisor: 32}
  test_cfg: {score_thr: 0.01, max_per_img: 100, nms: {type: none}}
