"""The bot as a GitHub App: webhooks, a scheduler and logs."""
