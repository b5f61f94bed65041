"""Training a config over seeds and a grid of settings, and comparing the outcomes."""
