"""Stable-Baselines3 and sb3-contrib models as agents, live or saved.

A model stores its spaces and the last observations that it saw, but not its wrappers. Before it
plays, these are compared with what it will be shown.
"""
