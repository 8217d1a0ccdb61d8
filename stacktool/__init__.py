"""Stacked pull requests. Every Python module is private: the interface is the command line."""

__version__ = "0.1.0"
