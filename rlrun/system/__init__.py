"""The machine: cores and memory, processes, signals, imports, random generators. Imports no torch."""
