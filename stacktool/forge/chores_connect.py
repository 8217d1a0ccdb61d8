"""The chores' side of a forge that is already connected, if it has one."""

from stacktool.forge.chores_protocol import ChoresForge
from stacktool.forge.github.client import GitHub
from stacktool.forge.protocol import Forge


def chores_forge(forge: Forge) -> ChoresForge | None:
    if not isinstance(forge, GitHub):
        return None
    from stacktool.forge.github.chores.client import GitHubChores

    return GitHubChores(forge.reader)
