"""Deploys MMDetection's own models, so that they are counted and timed as ours are."""

from itertools import pairwise

from mmcv.cnn import ConvModule
from mmdet.models.backbones.resnet import BasicBlock, Bottleneck, ResNet
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


def fold_batchnorms(module: nn.Module) -> None:
    """Fold each BatchNorm into the convolution before it, in the blocks known to run in order."""
    for block in list(module.modules()):
        in_order = isinstance(block, nn.Sequential | ResNet | Bottleneck | BasicBlock)
        if not (
            in_order or (isinstance(block, ConvModule) and block.order[:2] == ("conv", "norm"))
        ):
            continue
        for (conv_name, conv), (norm_name, norm) in pairwise(list(block.named_children())):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(block, conv_name, fuse_conv_bn_eval(conv, norm))
                setattr(block, norm_name, nn.Identity())
