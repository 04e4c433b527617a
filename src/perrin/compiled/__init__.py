"""What every kernel stands on: the disk cache and vector lanes."""
