"""Auditable forecasts of death and transplant for liver-transplant waiting lists."""

__version__ = "0.1.0"
