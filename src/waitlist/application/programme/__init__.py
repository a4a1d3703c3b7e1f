"""The results of a programme: its rates, and how they compare with a model."""
