"""Quark (Daniel Egnor, 1991): every piece is turned and moved in one turn."""
