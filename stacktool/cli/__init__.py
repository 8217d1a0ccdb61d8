"""Parses the command line, calls one workflow, and shows the result as text or JSON."""
