"""The run folder, stored weights, restoring and provenance."""
