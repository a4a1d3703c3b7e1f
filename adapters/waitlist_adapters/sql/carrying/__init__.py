"""Turning what releases 0.1.0 and 0.2.0 stored into statements, once, when a database is upgraded.

Those releases kept only versions of what stood. Each source gets one batch of statements from which
the same listings and updates are derived. They have the form that the source's files give, so that
the next extract repeats them. The `said_on` of each keeps the rank of the extract or the person
that it came from.
"""
