"""The bot's side of a forge that is already connected."""

from stacktool.errors import UsageError
from stacktool.forge.bot_protocol import BotForge
from stacktool.forge.gitea.bot import GiteaBot
from stacktool.forge.gitea.client import Gitea
from stacktool.forge.github.bot import GitHubBot
from stacktool.forge.github.client import GitHub
from stacktool.forge.protocol import Forge
from stacktool.forge.scoped import client_of


def bot_forge(forge: Forge) -> BotForge:
    forge = client_of(forge)
    if isinstance(forge, GitHub):
        return GitHubBot(forge.reader)
    if isinstance(forge, Gitea):
        return GiteaBot(forge.api)
    raise UsageError("the bot does not work with this forge", rerun="Land with `stacktool land`.")
