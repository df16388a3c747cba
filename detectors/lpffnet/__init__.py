"""LPFFNet (Remote Sensing 2025, 17(10), 1698), rebuilt from the paper's text.

Equations and tables are the paper's. B1, B2... are the assumptions in `configs/lpffnet.yaml`.
"""
