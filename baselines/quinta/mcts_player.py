from quintaquark.baselines.quinta.mcts import TreePlayer  # noqa: F401
