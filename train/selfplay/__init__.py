"""Self-play in rounds: AlphaZero's way for Quinta, and temporal differences for Quark."""
