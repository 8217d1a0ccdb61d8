"""The values of a stack, and the pure decisions about them. Start with `model.py`."""
