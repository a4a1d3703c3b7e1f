"""Checking past forecasts against what then happened."""
