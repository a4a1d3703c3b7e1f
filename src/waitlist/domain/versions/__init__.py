"""How new facts meet stored ones. Nothing is overwritten: a change is a later version of a row."""
