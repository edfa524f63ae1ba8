"""A method says which losses train the encoder, and how it predicts."""
