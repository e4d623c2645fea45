"""Networks, policies, the optimiser and target networks."""
