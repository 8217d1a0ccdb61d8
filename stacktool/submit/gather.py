"""Reads the inputs of a submit: the stack, which commits are meant, and how to submit them."""

from collections.abc import Collection, Mapping, Sequence

from stacktool.errors import Refused, UsageError
from stacktool.forge.protocol import Query
from stacktool.git import heads
from stacktool.git.repository import Repository
from stacktool.policy.config import GHSTACK_DIRECT, POLICY_PATH
from stacktool.read.branches import read_branches
from stacktool.read.folds import open_reviews
from stacktool.read.landed import holds
from stacktool.read.local import read_stack_to_push
from stacktool.read.naming import find_change
from stacktool.read.offline import number_in, numbers_in, read_commits
from stacktool.read.purged import TrunkPast, purged_in
from stacktool.read.trunk_candidates import trunk_tips
from stacktool.read.trunk_evidence import check_trunk_is_clear
from stacktool.stack.branches import branches_of
from stacktool.stack.commits import Commit
from stacktool.stack.descriptions import Text, commit_text
from stacktool.stack.folds import folds_in
from stacktool.stack.links import link_url
from stacktool.stack.model import Change, Stack
from stacktool.stack.pulls import PullRequest, View, can_write
from stacktool.stack.revisions import layout_of, read_revisions
from stacktool.stack.rewrites import PendingClose
from stacktool.stack.slots import Layout, is_parking
from stacktool.stack.table import read_rows
from stacktool.submit.inputs import (
    Neighbours,
    Preferences,
    SubmitInputs,
    SubmitOptions,
    newest_slot,
)
from stacktool.submit.origins import read_origins
from stacktool.submit.refusals import check_commits
from stacktool.values import Value, replace
from stacktool.workspace.context import Context
from stacktool.workspace.memory import Memory, SeenPull
from stacktool.workspace.pending import check_restacked, required_top, stack_top
from stacktool.workspace.push_target import PushTarget
from stacktool.workspace.trunk_files import policy_in


class Selection(Value, frozen=True):
    """The revisions on the command line, resolved to commit ids."""

    top: str
    """The highest of the named commits, where the stack to submit ends."""
    named: frozenset[str]
    exclude: frozenset[str]
    """The lower ends of ranges such as `A..B`. They and their ancestors are not submitted."""
    head: str | None
    """The top of the checked-out branch, which may be above `top`."""


def resolve_revisions(context: Context, options: SubmitOptions) -> Selection:
    """Resolve the revisions on the command line, or else take the top of the current branch.

    Refuse revisions that are not all on one line of history, and a branch that needs a `restack`.
    """
    repo = context.repo
    if not options.revisions:
        top = check_restacked(repo).commit
        return Selection(top, frozenset({top}), frozenset(), top)
    tips: list[str] = []
    exclude: list[str] = []
    for revision in options.revisions:
        lower, dots, upper = revision.partition("..")
        if dots:
            exclude.append(_resolve(context, lower or "HEAD"))
        if revision.startswith("^"):
            exclude.append(_resolve(context, revision[1:]))
        else:
            tips.append(_resolve(context, (upper or "HEAD") if dots else revision))
    tips = tips or [_resolve(context, "HEAD")]
    top = tips[0]
    for tip in tips[1:]:
        if repo.history.is_ancestor(top, tip):
            top = tip
        elif not repo.history.is_ancestor(tip, top):
            raise UsageError(
                "those revisions are not in one stack", hint="Submit each stack by itself."
            )
    return Selection(top, frozenset(tips), frozenset(exclude), stack_top(repo))


def selected_commits(
    repo: Repository, selection: Selection, trunk_tip: str, whole: bool
) -> set[str]:
    """Return the ids of the commits to submit: those named, and with `whole` all below them too."""
    if not whole and not selection.exclude:
        return set(selection.named)
    return set(repo.history.between([trunk_tip, *selection.exclude], [selection.top]))


def _resolve(context: Context, name: str) -> str:
    """Return the commit that a git revision, or the number or URL of a pull request, names.

    A revision is tried first, so a branch called `15` is not taken for #15.
    """
    repo = context.repo
    if sha := repo.resolve(name):
        return sha
    trunks = trunk_tips(repo, context.memory)
    stack = read_commits(repo, required_top(repo), trunks, number_in)
    return find_change(repo, stack, name).commit.sha


def read_inputs(context: Context, options: SubmitOptions) -> SubmitInputs:
    """Read all that a submit is planned from, and refuse commits that cannot form a stack."""
    context.progress.step("Reading the stack")
    repo, selection = context.repo, resolve_revisions(context, options)
    # Drops and folds belong to local branches, and so to no submit that is made without a checkout.
    decided = context.memory.decided.items() if selection.head else ()
    endings = {number: one.ending for number, one in decided if one.ending}
    stack = _read_stack(context, selection.top, options, endings)
    # If the other possible trunk has an open pull request, the plan refuses its commits instead,
    # and that message says how to stack on it.
    if not (stack.trunk_evidence.rival and stack.trunk_evidence.rival.has_open_pull):
        check_trunk_is_clear(context, stack, "stacktool submit")
    check_commits(stack, f"{context.transport.name}/{stack.trunk}")
    target = PushTarget(context, context.fork if stack.view.upstream_permission else None)
    shas, later = [commit.sha for commit in stack.commits], _commits_above(context, selection)
    is_all = options.whole_stack and not options.revisions
    chosen = (
        shas if is_all else selected_commits(repo, selection, stack.trunk_tip, options.whole_stack)
    )
    pulls = (change.pull for change in stack.local if change.pull and change.revisions)
    return SubmitInputs(
        stack=stack,
        options=options,
        preferences=weigh_preferences(target, stack, options),
        fork=target.fork.url if target.fork else None,
        selected=chosen,
        later=later,
        last_texts={c.commit.sha: text for c in stack.local if (text := _last_text(context, c))},
        adopted={pull.number for pull in pulls if context.memory.decided[pull.number].adopted},
        private=repo.frontend.private(shas),
        conflicted=set(filter(repo.objects.has_jj_conflict, shas)),
        origins=read_origins(target, stack, options.trust),
        purged_history=_purged_history(context, stack),
        neighbours=read_neighbours(context, stack, later, chosen, endings),
        split=_read_split(context, stack, chosen),
    )


def _read_split(
    context: Context, stack: Stack, selected: Collection[str]
) -> Mapping[int, PullRequest]:
    """Read the pull requests that any of the `selected` commits were split off, with reviews."""
    links = (change.link for change in stack.local if change.commit.sha in selected)
    numbers = frozenset(link.split_from for link in links if link.split_from and not link.number)
    query = Query(pulls=numbers, verdicts=True, authors=False, discussion="whole")
    return context.forge.read(query).pulls if numbers else {}


def _read_stack(
    context: Context, top: str, options: SubmitOptions, endings: Mapping[int, PendingClose]
) -> Stack:
    """Read the stack, with trunk's settings files and the pull requests that are to be closed."""
    branch = heads.place(context.repo).branch if endings else None
    return read_stack_to_push(
        context,
        top,
        Query(files=frozenset({POLICY_PATH, GHSTACK_DIRECT}), verdicts=bool(options.reviewers)),
        also=[number for number, ending in endings.items() if ending.branch == branch],
        trunk=options.base,
        fetch_trunk=options.fetch_trunk,
    )


def _last_text(context: Context, change: Change) -> Text | None:
    """Return the message that this clone last submitted or pulled for a change, if it is known."""
    if not change.revisions:
        return None
    seen = context.memory.seen.pull(change.pull.number) if change.pull else SeenPull()
    # A first submit that was cut short remembers no message, but has pushed it.
    first = commit_text(change.orig) if change.orig and not link_url(change.orig.text) else None
    return seen.last_text(commit_text(change.commit)) or first


def _purged_history(context: Context, stack: Stack) -> frozenset[str]:
    """Return the commits in the history of the stack's branches that trunk has lost."""
    bases = (stack.tips.get(change.slot.base) for change in stack.local if change.slot)
    tips = filter(None, [*bases, *(change.head for change in stack.local)])
    # The changes below are left out. One of them would count as landed, and so as harmless, even
    # if a force-push has replaced its merge with a cleaned copy.
    own = replace(stack, changes=stack.local)
    return frozenset(commit.sha for commit in purged_in(TrunkPast(context), own, tips))


def _commits_above(context: Context, selection: Selection) -> tuple[Commit, ...]:
    """Return the commits of the checked-out branch that are above the top of what is submitted."""
    history, top, head = context.repo.history, selection.top, selection.head
    if head and head != top and history.is_ancestor(top, head):
        return tuple(history.commits(top, head))
    return ()


def weigh_preferences(target: PushTarget, stack: Stack, options: SubmitOptions) -> Preferences:
    """Decide how to submit, from the flags, the settings, the policy and what the stack already is.

    The user is told of each wish that cannot be met.
    """
    context, view = target.context, stack.view
    settings, whole_policy = context.settings, policy_in(context, view)
    policy = whole_policy.submit
    can_request = can_write(view.upstream_permission or view.project.permission)
    capabilities = context.forge.capabilities
    wants_native = options.native
    if wants_native is None:
        wants_native = policy.native or was_native(context.memory, stack.local, view.viewer)
    layout = _choose_layout(target, stack, policy.layout, options.layout, wants_native)
    native = wants_native and can_be_native(target, view, stack.local, layout)
    only_changed = settings.only_changed if options.only_changed is None else options.only_changed
    can_skip = options.skip_unchanged and not (options.force or native or target.fork)
    if not can_request and (options.reviewers or options.labels):
        context.progress.notice(
            f"Reviewers and labels are left out: they take write access to {view.project.name}."
        )
    config = context.repo.config
    comment = config.get("core.commentstring") or config.get("core.commentchar") or "#"
    return Preferences(
        layout=layout,
        table=policy.table if capabilities.expands_references else "grid",
        max_title=capabilities.max_title,
        branch_prefix=policy.branch_prefix,
        draft=settings.draft,
        reviewers=settings.reviewers,
        labels=settings.labels,
        blocking_labels=whole_policy.land.blocking_labels,
        can_request=can_request,
        can_skip=can_skip,
        only_changed=only_changed and can_skip,
        native=native,
        signs=context.repo.objects.signs,
        comment="#" if comment == "auto" else comment,
    )


def _choose_layout(
    target: PushTarget, stack: Stack, teams: Layout | None, asked: Layout | None, wants_native: bool
) -> Layout:
    """Return the layout for this submit.

    A stack that has been pushed keeps the one that it has.

    A fork always uses a chain. Otherwise `asked`, from the flags, comes before the user's setting,
    then `teams`, from the policy, and last the layout that the user chose last time. `wants_native`
    means a chain unless `asked` says otherwise. The user is told if `asked` loses to the stack's
    own layout.
    """
    context, existing = target.context, _existing_layout(stack)
    if existing and asked not in (None, existing):
        context.progress.notice(f"This stack keeps its {existing} layout.")
    if target.fork:
        return "chain"
    if layout := existing or asked:
        return layout
    if wants_native:
        return "chain"
    if layout := context.settings.layout or teams:
        return layout
    return "chain" if GHSTACK_DIRECT in stack.view.files else _usual_layout(target, stack)


def _existing_layout(stack: Stack) -> Layout | None:
    """Return the layout of the topmost change that has been pushed, or None if none has.

    That change is the user's own, even if they build on a colleague's.
    """
    for change in reversed(stack.local):
        if change.slot and change.revisions:
            return layout_of(change.revisions, has_base_branch=change.slot.base in stack.tips)
    return None


def _usual_layout(target: PushTarget, stack: Stack) -> Layout:
    """Return the layout of the user's newest slot, which may belong to any of their stacks."""
    slot, listed = newest_slot(stack.view), stack.view.listed
    if not slot or not {slot.base, slot.head} <= listed.keys():
        return "chain"
    head, base = listed[slot.head].sha, listed[slot.base].sha
    target.transport.fetch([head, base])
    graph = target.context.transport.graph([head, base], stack.trunk_tip)
    return layout_of(read_revisions(graph, slot.head, head, [base]), has_base_branch=True)


MAX_NATIVE = 100


def was_native(memory: Memory, changes: Sequence[Change], viewer: str) -> bool:
    """Return whether these changes were last submitted as one of GitHub's native stacks.

    Either this clone remembers that, or a change stands on another without any generated commit,
    which happens only in a native stack.
    """

    def stands_on_another(change: Change) -> bool:
        return bool(change.below_branch or (change.pull and is_parking(change.pull.base)))

    if any(change.pull and memory.decided[change.pull.number].native for change in changes):
        return True
    own = (change for change in changes if change.slot and change.slot.belongs_to(viewer))
    return any(stands_on_another(change) and not change.has_generated_revisions for change in own)


def can_be_native(
    target: PushTarget, view: View, changes: Sequence[Change], layout: Layout
) -> bool:
    """Return whether these changes can form a native stack. If they cannot, tell the user why."""
    stacks = target.context.forge.stacks
    if target.fork or layout != "chain":
        why = "a native stack must be a chain in the repository itself"
    elif any(e.pull and not (e.slot and e.slot.belongs_to(view.viewer)) for e in changes):
        why = "it is stacked on someone else's change"
    elif len(changes) > MAX_NATIVE:
        why = f"a native stack holds at most {MAX_NATIVE} pull requests"
    elif not stacks or stacks.holding([]) is None:
        why = f"{view.project.name} does not have native stacks"
    else:
        return True
    target.context.progress.notice(f"This is a plain stack, because {why}.")
    return False


def read_neighbours(
    context: Context,
    stack: Stack,
    later: Sequence[Commit],
    selected: Collection[str],
    endings: Mapping[int, PendingClose],
) -> Neighbours:
    """Work out what has become of the pull requests around the stack that no commit of it names.

    `later` are the local commits above the stack, and `selected` those that are to be submitted.
    `endings` are the user's drops and folds, by pull request.
    """
    view, seen, decided = stack.view, context.memory.seen, context.memory.decided
    own = {change.pull.number for change in stack.local if change.pull}
    named_later = {link_url(commit.text) for commit in later}
    others = {n: pull for n, pull in view.pulls.items() if pull.is_open and n not in own}
    heirs = {
        number: heir
        for number, pull in view.pulls.items()
        if (ending := endings.get(number)) and number not in own and pull.url not in named_later
        if (heir := _survivor(stack, later, pull, ending)) and heir.commit.sha in selected
    }
    inherited = _inherited(context, view, heirs)
    if not others:
        return Neighbours(inherited=inherited)
    held, on_top, carrying = _in_other_branches(context, own)
    closing: dict[int, Change | None] = {}
    for number, pull in others.items():
        ending, heir = endings.get(number), heirs.get(number)
        if not ending or number in carrying or pull.url in named_later:
            continue
        may_close = branches_of(pull).is_submitted_by(view.viewer) or decided[number].adopted
        if may_close and (heir or not ending.into):
            closing[number] = heir
    return Neighbours(
        elsewhere=frozenset(n for n in others if n in held or decided[n].left_out),
        moved=frozenset(n for n in held - on_top if n in others and not decided[n].left_out),
        unseen=frozenset(n for n in others if not seen.pull(n).text),
        absorbed=_absorbed(context, stack, others),
        closing=closing,
        inherited=inherited,
    )


def _survivor(
    stack: Stack, later: Sequence[Commit], pull: PullRequest, ending: PendingClose
) -> Change | None:
    """Return the change of `stack` that `pull` was folded into. Refuse if several could be it."""
    found = ending.survivors([*stack.commits, *later])
    if len(found) > 1 and pull.is_open:
        command = f"stacktool abandon {pull.number}"
        raise Refused(
            f"#{pull.number} was folded into one of these commits, and nothing tells which",
            details=[commit.label for commit in found],
            hint=f"Take the fold back with `stacktool undo`, or close it with `{command}`.",
            command=command,
        )
    return next((change for change in stack.local if [change.commit] == [*found]), None)


def _inherited(context: Context, view: View, heirs: Mapping[int, Change]) -> dict[int, Change]:
    """Return the folded pull requests whose review is unfinished, each with the change it goes to.

    `heirs` has the change that each was folded into. It also inherits what that one had inherited.
    """
    sources = dict(heirs)
    for number, heir in heirs.items():
        folds = folds_in(view.pulls[number].body)
        sources |= {fold.number: heir for fold in folds if not fold.objector}
    return {review.number: sources[review.number] for review in open_reviews(context, sources)}


def _absorbed(context: Context, stack: Stack, others: Collection[int]) -> frozenset[int]:
    """Return those of `others` that the top's table lists, and whose patch the top commit holds."""
    top = stack.local[-1]
    rows = read_rows(top.pull.body) if top.pull else []
    listed = (stack.known.get(row.number) for row in rows if row.number in others)
    return frozenset(
        other.number
        for other in listed
        if other and other.revisions
        if holds(context.repo.objects, top.commit.sha, other.revisions[-1].patch)
    )


def _in_other_branches(context: Context, own: set[int]) -> tuple[set[int], set[int], set[int]]:
    """Return the pull requests that local branches hold, hold on top of `own`, and carry work in.

    `own` are this stack's pull requests. What a branch has below one of those is only an older copy
    of this stack, and does not count. A branch carries work unless its top is one of `own`, or was
    dropped or folded.
    """
    held: set[int] = set()
    on_top: set[int] = set()
    carrying: set[int] = set()
    for stack in read_branches(context.repo, context.memory).stacks.values():
        numbers = numbers_in(stack.local)
        side = numbers[: next((at for at, n in enumerate(numbers) if n in own), len(numbers))]
        held.update(side)
        on_top.update(side if side != numbers else ())
        top = stack.local[-1].link.number if stack.local else None
        if not (top and (top in own or context.memory.decided[top].ending)):
            carrying.update(side)
    return held, on_top, carrying
