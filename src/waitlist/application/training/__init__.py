"""Training, validating and recalibrating models."""
