"""pycocotools, as the independent judge of our scores."""

import copy

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

NAMES = ("ap", "ap50", "ap75", "ap_small", "ap_medium", "ap_large")


def pycocotools_scores(truth, results):
    labels = COCO()
    labels.dataset = {"info": {}, **copy.deepcopy(truth)}
    labels.createIndex()
    evaluation = COCOeval(labels, labels.loadRes(copy.deepcopy(results)), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return {n: None if v == -1 else v for n, v in zip(NAMES, evaluation.stats, strict=False)}
