"""The bot's merge queue. `run.py` gates the requests, and `batch.py` tests and lands a lane."""
