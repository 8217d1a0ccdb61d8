def demo() -> None:
    """Try stacktool."""
