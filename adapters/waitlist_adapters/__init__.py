"""Adapters: the database, file readers, model backends, pages and the command line."""
