"""The classic AI of both games: ranked tactics, and no look-ahead."""
