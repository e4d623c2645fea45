"""From what the user typed to a checked config. Imports no torch."""
