"""Replay a waiting list against a supply of organs, under one policy or another."""
