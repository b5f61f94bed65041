"""Intervals, Elo ratings and the sequential test."""
