"""Imitation, then PPO, against a fixed opponent or a league."""
