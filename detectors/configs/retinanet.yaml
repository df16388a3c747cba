title: RetinaNet
origin: upstream
about: Lin et al. 2017 (arXiv:1708.02002), with ResNet-50 and an FPN, as MMDetection ships it.
upstream: retinanet/retinanet_r50_fpn_1x_coco.py
model:
  # The stock config freezes layers that it expects to be pretrained.
  backbone: {init_cfg: null, frozen_stages: -1, norm_eval: false}
  bbox_head: {num_classes: 1}
