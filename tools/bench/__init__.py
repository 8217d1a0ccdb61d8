"""Benchmarks. Each module has a `measure()`, and prints its figures when it is run."""
