"""Replay, rollouts, return estimators and exploration noise."""
