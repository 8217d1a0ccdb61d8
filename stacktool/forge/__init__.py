"""The only code that speaks HTTP to a forge. Commands get a `Forge` from `connect.py`."""
