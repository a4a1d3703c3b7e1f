"""Storing facts: imports, typed corrections and withdrawals."""
