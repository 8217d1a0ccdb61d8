"""Gates, merges, restacks and cleans up pull requests, for `land`, `revert`, `abandon` and the bot.

Start at `state.py`, which has the `Landing` value. `by_merge.py`, `by_push.py` and `by_bot.py` are
the three ways to trunk, `gating.py` asks the gate, and `cleanup.py` runs last.
"""
