"""Draws results that are already worked out, in the terminal and as files."""
