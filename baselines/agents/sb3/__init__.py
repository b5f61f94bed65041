"""Models with Stable-Baselines3's `predict` as agents, live or saved.

A model stores its spaces and the last observations that it saw, but not its wrappers. Before it
plays, what it will be shown is compared with these, and with its environment if it has one.
"""
