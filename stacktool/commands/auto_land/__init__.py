"""`land --auto` and `land --cancel`: a landing that goes on after the command has ended.

`start.py` pins the stack and hands it to the bot, or to the background process in `process.py`.
`cancel.py` withdraws it from either.
"""
