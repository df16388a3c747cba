title: FCOS
origin: upstream
about: >-
  Tian et al. 2019 (arXiv:1904.01355), with ResNet-50, an FPN, centre sampling and the GIoU loss.
upstream: fcos_r50-caffe_fpn_gn-head-center-normbbox-centeronreg-giou_1x_coco
reference: # with one class
  source: computed from the architecture
  check: size
  params: 32118000
  macs: 80208000000
  side: 640
model:
  backbone: {style: pytorch} # the stock config's strides are those of Caffe's pretrained weights
