"""The script that a user would write: python coco_script.py LIBRARY LABELS.json DETECTIONS.json"""

import sys

if sys.argv[1] == "hotcoco":
    from hotcoco import COCO, COCOeval
else:
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

truth = COCO(sys.argv[2])
evaluation = COCOeval(truth, truth.loadRes(sys.argv[3]), "bbox")
evaluation.evaluate()
evaluation.accumulate()
evaluation.summarize()
