"""Self-play with search, for Quinta: Gumbel AlphaZero. Kernels play, and torch only fits."""
