"""`make live`: stacktool's beliefs about a forge, tried on a real repository."""
