title: YOLOv3
origin: upstream
about: Redmon and Farhadi 2018 (arXiv:1804.02767), with Darknet-53.
upstream: yolov3_d53_8xb8-ms-608-273e_coco
model: {}
