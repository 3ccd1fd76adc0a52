"""The job graphs."""
