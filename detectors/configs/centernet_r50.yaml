title: CenterNet-R50
origin: upstream
about: Zhou et al. 2019 (arXiv:1904.07850), with ResNet-50 and three transposed convolutions.
upstream: centernet_r18_8xb16-crop512-140e_coco
model:
  backbone: {depth: 50}
  neck: {in_channels: 2048}
