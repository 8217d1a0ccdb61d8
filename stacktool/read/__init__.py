"""Reads the clone and the forge. This is the only code that builds a `Stack`.

Commands start in `local.py` (from a commit), `remote.py` (from a pull request) or `offline.py`
(without the forge). The first two use the one reader, in `reader.py`.
"""
