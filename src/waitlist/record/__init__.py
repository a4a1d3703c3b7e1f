"""The record: statements go in, and what stands is derived from them. Nothing here does I/O.

A *statement* is what one delivery or person said about one thing. `derive` gives the listings,
updates and events that stand, and depends only on the set of statements and on the dates of the
deliveries that made them.
"""
