"""Pure decisions on whether and how a change may land, and the parsers of trunk's rule files.

`gate.py` gives each change a `Verdict`. `routes.py` and `landing_plan.py` plan a landing, and
`merge_steps.py` decides each of its steps. `config.py` has the team's settings.
"""
