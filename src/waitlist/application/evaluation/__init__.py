"""Measuring forecasts: on arrays, by cross-validation, by backtest and on other data."""
