"""The clone, its remote and forge, the settings, and what this clone has saved."""
