"""Detectors that find a ship as the peak of a centre map: TTFNet, and CenterNet's DLA-34."""
