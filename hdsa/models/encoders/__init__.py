"""An encoder turns each review of a batch into a vector."""
