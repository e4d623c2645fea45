"""Sends what runs have written to Weights & Biases or MLflow. Imports no torch."""
