"""The players that look ahead, with no learning in them. Their moves are frozen as `search-v0`."""
