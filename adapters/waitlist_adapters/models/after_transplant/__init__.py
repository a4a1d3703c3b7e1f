"""The model of death after a transplant. docs/methods/benefit.md explains it.

It is stored among the arrays of a waiting list's model, so the two are exported and pooled as one.
"""
