"""A replay's input and output files."""
