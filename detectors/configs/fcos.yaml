title: FCOS
origin: upstream
about: >-
  Tian et al. 2019 (arXiv:1904.01355), with ResNet-50, an FPN, centre sampling and the GIoU loss,
  as MMDetection ships it.
upstream: fcos/fcos_r50-caffe_fpn_gn-head-center-normbbox-centeronreg-giou_1x_coco.py
model:
  # The stock config is made for Caffe's pretrained weights: their strides, their unscaled input
  # and their frozen layers.
  data_preprocessor:
    {mean: [123.675, 116.28, 103.53], std: [58.395, 57.12, 57.375], bgr_to_rgb: true}
  backbone:
    init_cfg: null
    style: pytorch
    frozen_stages: -1
    norm_eval: false
    norm_cfg: {requires_grad: true}
  bbox_head: {num_classes: 1}
