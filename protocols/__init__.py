"""What to run: the schema of a study, and the studies that ship with the harness."""
