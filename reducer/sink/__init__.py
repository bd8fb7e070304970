"""The sink: turning a sample into the bytes of an output, and counting them."""
