"""A module or a folder for each command: read, plan, apply."""
