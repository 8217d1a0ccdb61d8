"""The merge bot. `run.py` has one tick, which is safe to repeat; the CLI and `server/` start it."""
