"""The repositories on disk: objects, history and refs."""
