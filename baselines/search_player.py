from quintaquark.baselines.search import search_player as SearchPlayer  # noqa: F401
