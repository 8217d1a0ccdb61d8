"""Each command as three steps: read a snapshot, plan in a pure function, apply."""
