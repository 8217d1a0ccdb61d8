"""Gitea, and Forgejo as far as it kept the same API."""
