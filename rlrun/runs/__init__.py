"""A run's folder, checkpoints, curves and progress display."""
