"""Predict, evaluate, explain and export with a trained run."""
