"""Running a config file, and making a manifest's sample again."""
