"""Alpha-beta search for Quinta: `alphabeta` drives the other modules."""
