"""Where bytes come from and go to: files, pipes and URLs. Nothing here looks inside a record."""
