"""Whole scenes: reading them window by window, and placing their ships on the Earth."""
