"""A sample is a prefix of one order: draws, strata, the spool of candidates, the order and the size solver."""
