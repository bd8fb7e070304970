"""Knowing the data and proving the sample: profile, verify, score and their statistics."""
