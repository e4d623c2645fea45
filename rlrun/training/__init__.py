"""From a config to a trained run: building, the loop, and its callbacks."""
