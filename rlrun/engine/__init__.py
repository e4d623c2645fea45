"""Makes an agent's tensor steps fast: trace, stack, compile. Names no algorithm."""
