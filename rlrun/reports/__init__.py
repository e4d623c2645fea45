"""Compares runs: groups, tables and pictures. Imports no torch."""
