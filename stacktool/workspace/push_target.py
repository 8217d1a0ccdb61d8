"""Where a user's slots live: in the repository itself, or in their fork of it.

Seen from a fork, the fork's branches are the local ones and the repository's are foreign. With
that one translation, the code that plans a submit need not know which it has.
"""

from stacktool.errors import Refused
from stacktool.forge.protocol import Query
from stacktool.git.transport import Transport
from stacktool.policy.config import POLICY_PATH, parse_policy
from stacktool.stack.pulls import PullRequest, View, can_write
from stacktool.stack.slots import user_prefix
from stacktool.values import Value, replace
from stacktool.workspace.context import Context, Fork


class PushTarget(Value, frozen=True):
    """The repository that holds the user's branches: their `fork`, or else the main one."""

    context: Context
    fork: Fork | None

    @property
    def transport(self) -> Transport:
        """The transport that pushes the user's branches."""
        return self.fork.transport if self.fork else self.context.transport

    def qualified(self, branch: str) -> str:
        """Return a head branch's name as the repository knows it: `owner:branch` for a fork's."""
        return f"{self.fork.owner}:{branch}" if self.fork and ":" not in branch else branch

    def check_access(self, view: View) -> None:
        """Refuse unless `view`, as `read` returned it, shows that the user may push here."""
        if can_write(view.project.permission):
            return
        if self.fork:
            raise Refused(
                f"{view.viewer} has no write access to the remote {self.transport.name}",
                hint="Set `stacktool.pushRemote` to a remote for your own fork.",
                command="git config stacktool.pushRemote NAME",
            )
        raise Refused(
            f"{view.viewer} has no write access to {view.project.name}",
            hint="Fork it, and run `git remote add fork URL` and "
            "`git config stacktool.pushRemote fork`.",
            command="git remote add fork URL && git config stacktool.pushRemote fork",
        )

    def read(self, query: Query) -> View:
        """Answer a query with the repository's pull requests, and the branches of the push target.

        The view's permission is the one that the user has where they push.
        """
        if not self.fork:
            return self.context.forge.read(query)
        heads = frozenset(map(self.qualified, query.heads))
        open_heads = query.open_heads.union(map(self.qualified, query.open_heads))
        nothing: frozenset[str] = frozenset()
        view = self.context.forge.read(
            replace(
                query,
                heads=heads,
                open_heads=open_heads,
                branches=nothing,
                bases=nothing,
                prefix=None,
            )
        )
        own = self.fork.forge.read(
            Query(
                branches=query.branches,
                bases=query.bases if query.listed_pulls else nothing,
                prefix=query.prefix,
                listed_pulls=query.listed_pulls,
            )
        )
        # The fork's own pull requests have numbers of their own, and only keep branches in use.
        listed = dict(own.listed)
        for pull in own.pulls.values():
            if branch := listed.get(pull.base):
                listed[pull.base] = replace(branch, pulls=(*branch.pulls, pull.url))

        def translate(pull: PullRequest) -> PullRequest:
            is_own = pull.fork == own.project.name
            return replace(pull, fork=None if is_own else pull.fork or view.project.name)

        return replace(
            view,
            project=replace(view.project, permission=own.project.permission),
            pulls={number: translate(pull) for number, pull in view.pulls.items()},
            branches=own.branches,
            listed=listed,
            upstream_permission=view.project.permission,
        )


# Where the user's slots are. That takes their login and the team's prefix, so it is remembered.


def remembered_prefix(context: Context) -> str | None:
    """Return the prefix of the user's branches, such as `gh/ann/`, if this clone has learnt it."""
    seen = context.memory.seen
    return user_prefix(seen.branch_prefix, seen.viewer) if seen.viewer else None


def list_own_slots(context: Context) -> tuple[Query, View]:
    """Read the user's branches and their open pull requests.

    Return the query and its view. The clone's memory gets the user's login and the branch prefix.
    """
    seen = context.memory.seen
    query = Query(
        trunk=context.settings.trunk,
        prefix=remembered_prefix(context),
        listed_pulls=True,
        files=frozenset({POLICY_PATH}),
    )
    while True:
        view = PushTarget(context, context.fork).read(query)
        seen.viewer = view.viewer
        seen.branch_prefix = parse_policy(view.files.get(POLICY_PATH)).submit.branch_prefix
        if query.prefix == remembered_prefix(context):
            return query, view
        query = replace(query, prefix=remembered_prefix(context))
