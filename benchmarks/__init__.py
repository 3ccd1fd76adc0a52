"""Tocsin beside baselines, on the same generated input. Run with `make bench`."""
