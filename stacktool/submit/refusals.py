"""The reasons for which `submit` refuses, before it writes anything.

A function named `check_…` raises `Refused`. One that returns a `Refused` only words it.
"""

from collections.abc import Sequence
from shlex import quote

from stacktool.errors import Refused
from stacktool.stack.branches import branches_of
from stacktool.stack.commits import Commit, readable, short
from stacktool.stack.graph import Graph
from stacktool.stack.limits import MAX_BODY, MAX_CHANGES, MAX_MESSAGE
from stacktool.stack.links import SOURCE_KEY, Link
from stacktool.stack.model import Change, Drift, Stack
from stacktool.stack.pulls import PullRequest, merged_in_vain
from stacktool.stack.revisions import is_generated
from stacktool.submit.inputs import SubmitInputs


def _check_size(count: int, upstream: str) -> None:
    """Refuse a stack with no commits, or with more than `MAX_CHANGES`."""
    if not count:
        raise Refused(
            f"there is nothing to submit: {upstream} already has every commit",
            hint="Commit your work, and run `stacktool submit` again.",
        )
    if count > MAX_CHANGES:
        part = f"stacktool submit HEAD~{count - MAX_CHANGES}"
        raise Refused(
            f"the stack has {count} commits on top of {upstream}, and the limit is {MAX_CHANGES}",
            hint="If that is the wrong trunk, pass `--base BRANCH`. Otherwise submit the lower "
            f"part first: `{part}`.",
            command=part,
        )


def check_commits(stack: Stack, upstream: str) -> None:
    """Refuse local commits that cannot be a stack, such as merges, fixups or duplicate trailers.

    `upstream` is trunk's name for the messages, as in `origin/main`.
    """
    _check_size(stack.cut_off + (MAX_CHANGES if stack.cut_off else len(stack.local)), upstream)
    for commit in stack.commits:
        _check_length(commit, "message", commit.message, MAX_MESSAGE)
    # Generated commits are looked for first: many are merges too, which is less useful to hear.
    for commit in reversed(stack.commits):
        if is_generated(commit.message):
            raise Refused(
                f"{commit.label} is a generated commit from a pull request's branch",
                hint="Run `stacktool checkout PR` to get the stack as the author's own commits.",
                command="stacktool checkout PR",
            )
    seen: dict[int, Commit] = {}
    for commit, link in ((change.commit, change.link) for change in stack.local):
        _check_commit(commit, stack.graph, upstream)
        check_link(commit, link, seen)


def check_link(commit: Commit, link: Link, seen: dict[int, Commit]) -> None:
    """Refuse a commit that names several pull requests, or one that another commit names too.

    `seen` has the commits checked so far, by pull request, and this commit is added to it.
    """
    unlink = _unlink_command(commit)
    if len(link.numbers) > 1:
        names = " and ".join(f"#{number}" for number in link.numbers)
        raise Refused(
            f"{commit.label} names more than one pull request: {names}",
            hint="Delete the trailers of all but one from its message, or run "
            f"`{unlink}` to give it a new one.",
            command=unlink,
        )
    if link.number and seen.setdefault(link.number, commit) is not commit:
        raise Refused(
            f"two commits name #{link.number}",
            details=[seen[link.number].label, commit.label],
            hint=f"Run `{unlink}` to give the second a pull request of its own.",
            command=unlink,
        )


def _check_commit(commit: Commit, graph: Graph, upstream: str) -> None:
    """Refuse a commit that is a merge or a fixup, has no title, or shares no history with trunk."""
    if len(commit.parents) > 1:
        raise _run_and_resubmit(
            f"{commit.label} is a merge commit, and a stack must be a straight line",
            f"git rebase {quote(upstream)}",
        )
    if not commit.parents or commit.parents[0] not in graph:
        raise Refused(
            f"{commit.label} shares no history with {upstream}",
            hint="Pass the right trunk with `--base`, or cherry-pick your commits onto this one.",
            command="stacktool submit --base BRANCH",
        )
    if commit.title.startswith(("fixup! ", "squash! ", "amend! ")):
        raise _run_and_resubmit(
            f"{commit.label} is meant to be folded into another commit",
            "stacktool restack",
        )
    if not commit.title:
        raise _run_and_resubmit(
            f"{short(commit.sha)} has no message to make a title from",
            f"stacktool amend {short(commit.sha)} -m TITLE",
        )


def check_change(change: Change, inputs: SubmitInputs) -> None:
    """Refuse a change that cannot be submitted as it is.

    It may be empty, have an ended pull request, be in another pull request already, be someone
    else's that the user has edited, or lack commits that its pull request has. A commit that trunk
    has lost, an old one of an import, and an unresolved Jujutsu conflict are refused too.
    """
    commit, unlink = change.commit, _unlink_command(change.commit)
    origins, holder = inputs.origins, inputs.origins.holders.get(commit.sha)
    if commit.sha in origins.purged:
        raise Refused(
            f"{commit.label} was taken off {inputs.view.trunk} or squashed into it, "
            "and is still in your stack",
            hint=f"Run `stacktool sync` to drop it. To propose it again, run `{unlink}`.",
            command="stacktool sync",
        )
    if change.link.number or change.pull:
        _check_pull_is_open(change, inputs)
    if commit.sha in inputs.conflicted:
        raise _run_and_resubmit(
            f"{commit.label} holds a conflict that Jujutsu has not resolved",
            f"jj resolve -r {short(commit.sha)}",
        )
    if commit.tree == inputs.stack.graph.tree(commit.parents[0]):
        raise Refused(
            f"{commit.label} is empty, so there is nothing to review",
            hint=f"Drop it with `{drop_command(commit.sha)}`, and submit again.",
            command=drop_command(commit.sha),
        )
    is_undone = holder and not branches_of(holder).takes_submits
    if (number := origins.imported_as.get(commit.sha)) and not (inputs.options.new or is_undone):
        raise Refused(
            f"{commit.label} is an old commit of #{number}, which you have imported",
            hint="Go on in the branch that `import` made, and delete this one. "
            "`stacktool submit --new` opens new pull requests all the same.",
            command="stacktool status --all",
        )
    if holder and not inputs.options.new:
        top = [other for other in inputs.stack.commits if other.sha in origins.holders][-1]
        raise _already_in_a_pull(top, origins.holders[top.sha], inputs)
    if inputs.is_borrowed(change) and not (inputs.options.adopt and change.slot):
        _check_borrowed(change, inputs, unlink)
    elif (
        inputs.is_selected(change)
        and change.drift
        and change.drift.foreign
        and not inputs.options.force
    ):
        _refuse_foreign(change, change.drift)


def check_may_be_pushed(changes: Sequence[Change], inputs: SubmitInputs) -> None:
    """Refuse to push a commit that Jujutsu calls private, or an outsider's untrusted work.

    `changes` are those whose content the submit would send to the remote.
    """
    # Someone else's change is public already, whatever this user's setting says of it.
    for change in changes:
        if change.commit.sha in inputs.private and not inputs.is_borrowed(change):
            raise _private_commit(change, inputs)
    if untrusted := [c for c in changes if inputs.origins.outsiders.get(c.commit.sha)]:
        raise _outsiders_work(untrusted, inputs)


def _outsiders_work(changes: Sequence[Change], inputs: SubmitInputs) -> Refused:
    """Return the refusal to push outsiders' work, with the `--trust` command that allows it."""
    pairs = [(c.commit, pull) for c in changes for pull in inputs.origins.outsiders[c.commit.sha]]
    numbers = sorted({pull.number for _, pull in pairs})
    words = ["stacktool submit", *map(quote, inputs.options.revisions)]
    words += ["--new"] * inputs.options.new + [
        f"--trust {n}" for n in sorted({*numbers, *inputs.options.trust})
    ]
    command, names = " ".join(words), ", ".join(f"#{number}" for number in numbers)
    return Refused(
        f"this would push an outsider's work from {names} to the branches of "
        f"{inputs.view.project.name}, where CI has secrets",
        details=[f"{commit.label} (#{pull.number}, from {pull.fork})" for commit, pull in pairs],
        hint="Nothing was pushed. Read it, workflows and build scripts included, and then run "
        f"`{command}`.",
        command=command,
    )


def _private_commit(change: Change, inputs: SubmitInputs) -> Refused:
    """Return the refusal to push a private Jujutsu commit, with a way to submit the rest."""
    sha, at = short(change.commit.sha), inputs.stack.local.index(change)
    if public := [
        above for above in inputs.stack.local[at:] if above.commit.sha not in inputs.private
    ]:
        command = f"jj rebase -r {sha} --insert-after {short(public[-1].commit.sha)}"
        way = f"Move it to the top with `{command}`, and submit what is below it."
    elif at:
        command = f"stacktool submit {short(inputs.stack.local[at - 1].commit.sha)}"
        way = f"Run `{command}` to submit what is below it."
    else:
        command = "jj config get git.private-commits"
        way = f"`{command}` shows which commits are private."
    return Refused(
        f"{change.commit.label} is private, by Jujutsu's `git.private-commits`",
        hint=f"Nothing was pushed. {way}",
        command=command,
    )


def drop_command(sha: str) -> str:
    """Return the command line that drops this commit from the stack."""
    return f"stacktool drop {short(sha)}"


def _unlink_command(commit: Commit) -> str:
    """Return the command line that detaches this commit from its pull request."""
    return f"stacktool unlink {short(commit.sha)}"


def _run_and_resubmit(problem: str, command: str) -> Refused:
    """Return a refusal for `problem`, whose hint is to run `command` and submit again."""
    return Refused(problem, hint=f"Run `{command}`, and submit again.", command=command)


def _check_pull_is_open(change: Change, inputs: SubmitInputs) -> None:
    """Refuse a change whose pull request does not exist, has landed, or is merged or closed."""
    commit, pull = change.commit, change.pull
    unlink, drop = _unlink_command(commit), drop_command(commit.sha)
    if not pull:
        raise Refused(
            f"{commit.label} names #{change.link.number}, which {inputs.view.project.name} lacks",
            hint=f"Run `{unlink}` to give it a new pull request.",
            command=unlink,
        )
    if change.remote and change.remote.landed:
        raise Refused(
            f"{change.name} has landed on {inputs.view.trunk}, and is still in your stack",
            details=[commit.label],
            hint="Run `stacktool sync` to drop it and rebase the rest.",
            command="stacktool sync",
        )
    if pull.state == "merged":
        raise Refused(
            f"{change.name} {merged_in_vain(pull, inputs.view.trunk)}",
            details=[commit.label],
            hint=f"Run `{unlink}` to give the commit a new pull request, or drop it with `{drop}`.",
            command=drop if pull.base == inputs.view.trunk else unlink,
        )
    if pull.state == "closed":
        raise Refused(
            f"{change.name} is closed",
            details=[commit.label],
            hint=f"Drop the commit with `{drop}`. To keep it, reopen {pull.url}, or run "
            f"`{unlink}` to give it a new pull request.",
            command=drop,
        )


def _already_in_a_pull(commit: Commit, holder: PullRequest, inputs: SubmitInputs) -> Refused:
    """Return the refusal for a commit that the open pull request `holder` already has.

    The usual cause is a stack that was begun on that pull request's branch.
    """
    is_own = holder.author.casefold() == inputs.view.viewer.casefold()
    whose, number = "your" if is_own else f"{holder.author}'s", holder.number
    command = f"stacktool checkout {number}"
    ways = [f"To stack on it, run `{command}`, and `git cherry-pick` your new commits there."]
    branches = branches_of(holder)
    is_authors_branch = branches.head_here and not branches.made_by_submit
    if is_authors_branch:
        onto = f"stacktool submit --base {quote(holder.head)}"
        ways.append(f"If {holder.head} is your trunk, run `{onto}`.")
        # A trunk's own pull request is a release, and those go to the default branch.
        command = onto if holder.base == inputs.view.project.default_branch else command
    can_import = is_own and is_authors_branch
    if can_import:
        ways[0] = f"To make it a change of a stack, run `stacktool import {number}`."
    if is_own:
        ways.insert(0, f"To update #{number} as before, push to {holder.head}.")
    has_more = len(inputs.origins.holders) < len(inputs.stack.local)
    return Refused(
        f"{commit.label} is already in {whose} pull request #{number}",
        details=ways,
        hint="Run `stacktool submit --new` to open a second one all the same.",
        command=f"stacktool import {number}"
        if can_import
        else command
        if has_more and not is_own
        else f"stacktool status {number}",
    )


def _check_borrowed(change: Change, inputs: SubmitInputs, unlink: str) -> None:
    """Refuse local edits to a change whose pull request this user's submit may not update."""
    pull = change.pull
    if not (pull and inputs.is_selected(change)) or (change.drift and not change.drift.edited):
        return
    update = branches_of(pull).how_to_update(inputs.view.viewer)
    is_own = pull.author.casefold() == inputs.view.viewer.casefold()
    whose = "whose branch `submit` cannot update" if is_own else f"which is {pull.author}'s"
    raise Refused(
        f"you have edited {change.name}, {whose}",
        details=[change.commit.label],
        hint=f"{update.text}, or run `{unlink}` to open a new pull request.",
        command=update.command or unlink,
    )


def _refuse_foreign(change: Change, drift: Drift) -> None:
    """Raise the refusal for a pull request that has commits whose edits the local commit lacks."""
    count = len(drift.foreign)
    them = "it" if count == 1 else "them"
    details = [f"{commit.label} ({readable(commit.author.name)})" for commit in drift.foreign]
    if change.pull and drift.source and not change.link.number:
        details += [
            f"{change.commit.label} has lost these trailers, which `pull` needs back:",
            f"  {SOURCE_KEY}: {drift.source.commit.tree}",
            f"  Pull-Request: {change.pull.url}",
        ]
    raise Refused(
        f"{change.name} has {count} commit{'' if count == 1 else 's'} that your stack lacks",
        details=details,
        hint=f"Nothing was pushed. Run `stacktool pull` to fold {them} in, "
        f"or `stacktool submit --force` to discard {them}.",
        command=f"stacktool checkout {change.pull.number}"
        if change.pull and not change.link.number
        else "stacktool pull",
    )


def check_lengths(change: Change, title: str, body: str, max_title: int) -> None:
    """Refuse a title or a description that is longer than the forge allows."""
    _check_length(change.commit, "title", title, max_title)
    _check_length(change.commit, "description", body, MAX_BODY)


def _check_length(commit: Commit, part: str, text: str, most: int) -> None:
    """Refuse if `text`, which is that `part` of a commit's change, has too many characters."""
    if len(text) > most:
        sha = short(commit.sha)
        raise Refused(
            f"the {part} of {sha} would be {len(text):,} characters long, "
            f"and the limit is {most:,}",
            details=[commit.title[:72]],
            hint=f"Shorten it with `stacktool amend {sha} -m MESSAGE`, and submit again.",
            command=f"stacktool amend {sha} -m MESSAGE",
        )


def check_may_dequeue(pull: PullRequest, inputs: SubmitInputs) -> None:
    """Refuse to change a queued pull request if the user may not take it out of the merge queue."""
    if not inputs.preferences.can_request:
        raise Refused(
            f"#{pull.number} is in the merge queue, and taking it out needs write access",
            hint=f"Nothing was pushed. Ask a maintainer to remove it from the queue at {pull.url}, "
            "or let it land and submit your edit as a new change.",
            command="stacktool status --watch",
        )


def unsubmitted_below_in_fork(change: Change) -> Refused:
    """Return the refusal for a change in a fork whose parent commit is not a submitted revision."""
    return Refused(
        f"the change below {change.name} differs from its pull request",
        details=[change.commit.label],
        hint="From a fork, a change must be based on a submitted commit. Submit the whole stack, "
        "or run `stacktool pull` if the change below is someone else's.",
        command="stacktool pull",
    )


def based_on_newer_commit(change: Change, target: str) -> Refused:
    """Return the refusal for a pull request that has a newer `target` than the local commit."""
    return Refused(
        f"{change.name} is already based on a newer commit of {target} than your stack",
        details=[change.commit.label],
        hint="A pull request cannot move to an older base. Run `stacktool sync`, and submit again.",
        command="stacktool sync",
    )
