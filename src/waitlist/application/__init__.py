"""Use cases: ports come in as arguments, a value goes out, nothing is printed."""
