"""The chores that keep pull requests tidy. Each has pure decisions, and `per_stack.py` writes."""
