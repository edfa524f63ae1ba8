"""Layers, encoders (how a review becomes a vector) and methods (which losses train it)."""
