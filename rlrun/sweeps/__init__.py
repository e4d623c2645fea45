"""Scheduling many runs, searching, and reporting on them."""
