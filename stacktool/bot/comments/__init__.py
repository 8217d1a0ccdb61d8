"""The text of the bot's comments: parsing commands, wording answers, and posting replies."""
