"""A trained policy in use, from Python or as ONNX."""
