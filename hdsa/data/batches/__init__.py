"""Indexed reviews on disk, and packed into batches."""
