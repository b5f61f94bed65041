"""Imitation, then PPO, against itself, a fixed opponent, the ladder or a league."""
