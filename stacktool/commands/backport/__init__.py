"""`backport`: copy landed changes to other branches, as one new stack for each branch.

    originals.py   reads what has landed, and whether a branch has it already
    earlier.py     finds the backports that are open already, whoever opened them
    plan.py        works out the commits for one branch
    run.py         opens the pull requests, or checks the commits out for the user to resolve

The bot's `cherry-pick` runs the same code.
"""
