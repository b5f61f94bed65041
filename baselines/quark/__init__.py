"""Quark's players: the classic AI, two searches and their networks."""
