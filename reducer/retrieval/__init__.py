"""Reducing a retrieval benchmark so that it stays valid, and about as hard."""
