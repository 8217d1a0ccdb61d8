"""The chores' side of a forge that is already connected, if it has one."""

from stacktool.forge.chores_protocol import ChoresForge
from stacktool.forge.github.client import GitHub
from stacktool.forge.protocol import Forge
from stacktool.forge.scoped import client_of


def chores_forge(forge: Forge) -> ChoresForge | None:
    forge = client_of(forge)
    if isinstance(forge, GitHub):
        from stacktool.forge.github.chores.client import GitHubChores

        return GitHubChores(forge.reader)
    from stacktool.forge.gitea.chores import GiteaChores
    from stacktool.forge.gitea.client import Gitea

    return GiteaChores(forge) if isinstance(forge, Gitea) else None
