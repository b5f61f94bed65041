"""Self-play for Quark: each piece learns its risk of capture by temporal differences."""
