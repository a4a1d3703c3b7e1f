"""The only part of the readers that guesses. A guess only ever becomes a question."""
