"""Runner, trainer, optimizer, hooks, checkpoints and metrics."""
