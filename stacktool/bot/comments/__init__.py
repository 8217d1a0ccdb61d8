"""Finds commands in comments, and answers them."""
