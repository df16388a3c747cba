title: RetinaNet
origin: upstream
about: Lin et al. 2017 (arXiv:1708.02002), with ResNet-50 and an FPN.
upstream: retinanet_r50_fpn_1x_coco
model: {}
