"""Published studies, repeated on stored candidates."""
