"""What every kernel stands on: the disk cache, threads and vector lanes."""
