"""The YOLO family, written from its descriptions: shared parts, and a table for each version."""
