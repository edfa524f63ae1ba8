"""Forward passes, calibration, attribution and metrics."""
