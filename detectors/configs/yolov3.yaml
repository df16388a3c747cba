title: YOLOv3
origin: upstream
about: Redmon and Farhadi 2018 (arXiv:1804.02767), with Darknet-53.
upstream: yolov3_d53_8xb8-ms-608-273e_coco
reference: # with one class
  source: Darknet's 61.95 M and 65.86 GFLOPs, less 79 classes
  check: size
  params: 61524585
  macs: 32643000000
  side: 416
model: {}
