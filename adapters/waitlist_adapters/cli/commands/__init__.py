"""The commands, by who uses them. Each parses, calls and prints, and imports late what is slow."""
