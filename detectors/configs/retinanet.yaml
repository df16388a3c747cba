title: RetinaNet
origin: upstream
about: Lin et al. 2017 (arXiv:1708.02002), with ResNet-50 and an FPN.
upstream: retinanet_r50_fpn_1x_coco
reference: # with one class
  source: computed from the architecture
  check: size
  params: 36329837
  macs: 81385000000
  side: 640
model: {}
