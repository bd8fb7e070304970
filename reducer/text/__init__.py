"""Text as arrays of token hashes, for near-duplicate search and for ranking."""
