"""`submit`: one pull request for each local commit.

`run.py` has the command from start to end. Its steps are:

    read     gather.py, origins.py                  build the `SubmitInputs` of inputs.py
    plan     plan.py, placing.py, refusals.py       pure: inputs in, and a plan or a refusal out
    check    labels.py                              what only the forge can tell of the plan
    apply    apply.py, follow_up.py                 write to the forge and to the clone
    report   result.py
"""
