"""What a run needs from the machine: limits, threads, scratch disk and clusters."""
