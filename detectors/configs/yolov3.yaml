title: YOLOv3
origin: upstream
about: Redmon and Farhadi 2018 (arXiv:1804.02767), with Darknet-53, as MMDetection ships it.
upstream: yolo/yolov3_d53_8xb8-ms-608-273e_coco.py
model:
  # Darknet freezes its BatchNorms unless told not to.
  backbone: {init_cfg: null, norm_eval: false}
  bbox_head: {num_classes: 1}
