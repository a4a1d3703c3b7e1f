class Refusal(Exception):
    """A migration will not run, and says why."""
