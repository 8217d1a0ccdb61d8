from tests.bot.conftest import bot, queue

__all__ = ["bot", "queue"]
