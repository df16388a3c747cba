"""RT-DETR-L (Zhao et al., 2023, arXiv:2304.08069), in the form that Ultralytics ships."""
