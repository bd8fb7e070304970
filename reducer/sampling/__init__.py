"""A sample is a prefix of one order: strata, the spool of candidates, the order and the size solver."""
