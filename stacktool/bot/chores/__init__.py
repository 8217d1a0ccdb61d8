"""The chores that keep pull requests tidy. Each decides purely; `per_stack` reads and writes."""
