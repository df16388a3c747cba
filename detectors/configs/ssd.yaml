title: SSD
origin: upstream
about: >-
  Liu et al. 2016 (arXiv:1512.02325): SSD300, with VGG-16.
upstream: ssd300_coco
only_side: 300
reference: # with one class
  source: LPFFNet's Table 1
  check: parameters
  params: 23700000
model: {}
