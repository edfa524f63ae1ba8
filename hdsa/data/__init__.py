"""Files -> reviews -> vocabulary, vectors, TFRecords -> batches."""
