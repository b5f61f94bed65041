"""Users' agents as players: functions, torch modules and Stable-Baselines3 models."""
