"""How things look. Nothing here needs a display or changes a game."""
