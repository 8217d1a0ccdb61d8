"""The review loop: the author's commands, and the reviewer's."""
