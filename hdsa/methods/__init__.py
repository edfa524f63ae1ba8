"""A method says in which stages a model is trained, by which losses, and how it predicts."""
