"""PP-YOLO, PP-YOLOv2 and PP-YOLOE, as PaddleDetection 2.6 configures them."""
