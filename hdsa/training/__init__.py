"""From settings to a finished run: its plan, stages, steps, hooks, workers and result."""
