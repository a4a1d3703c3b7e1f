"""Adapters: the database, file readers, model backends, pages and the command line."""

from waitlist_adapters import forks as forks  # it must watch from before any adapter is used
