"""Stacked pull requests. Every Python module is private: the interface is the command line."""

__version__ = "0.2.0"
