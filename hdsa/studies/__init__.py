"""Sweeps, and reports on their runs."""
