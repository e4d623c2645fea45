"""All that touches the private parts of Hydra."""
