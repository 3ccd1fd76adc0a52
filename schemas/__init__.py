"""Every record and config type, once."""
