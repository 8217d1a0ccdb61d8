"""GitHub as a `ChoresForge`."""
