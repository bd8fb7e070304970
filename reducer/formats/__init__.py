"""Formats: how records are split from bytes, projected to columns, decoded and written."""
