"""What the bot does for each command."""
