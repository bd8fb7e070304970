"""From inputs to batches of records, and passes over them."""
