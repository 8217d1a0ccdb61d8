"""What `land`, `revert`, `abandon` and the bot share to move pull requests."""
