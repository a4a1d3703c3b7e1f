"""The rules and arithmetic behind what the transplant team reviews."""
