"""Ship detectors for MMDetection. Importing `detectors.register` registers them."""
