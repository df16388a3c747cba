"""Matching detections to ships, and the metrics of those matches."""
