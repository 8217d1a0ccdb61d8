"""The chores that keep pull requests tidy. Each decides purely; `tending` reads and writes."""
