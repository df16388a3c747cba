"""TPNet (Remote Sensing 2025, 17(9), 1487), rebuilt from the paper's text.

Equations and tables are the paper's. A1, A2... are the assumptions in `configs/tpnet.yaml`.
"""
