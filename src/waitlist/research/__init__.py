"""Simulation, allocation and the published studies. The core never imports this package."""
