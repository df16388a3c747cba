"""Training, predicting and costing: the only part of the harness that imports torch."""
