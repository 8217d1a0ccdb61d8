"""The only code that builds a `Stack`."""
