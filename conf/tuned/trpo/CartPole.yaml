# Learns as it is, in a tenth of the usual steps.
steps: 100_000
