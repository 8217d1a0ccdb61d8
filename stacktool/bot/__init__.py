"""The merge bot: one idempotent tick, and the ways to start it."""
