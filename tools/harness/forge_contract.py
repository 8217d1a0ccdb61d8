"""What every forge must do, in each part of its protocol, over real HTTP.

`make live` runs these too, all in one repository and with real accounts. So they take numbers,
logins and trunk's name from the host, keep their branches under `gh/`, and use no other fixtures
than `host` and `forge`.
"""

import pytest

from stacktool.errors import Refused, UsageError
from stacktool.forge.protocol import (
    DirectMerge,
    HeadMoved,
    MergeRefused,
    PullEdit,
    PullPast,
    Push,
    Query,
)
from stacktool.stack.branches import BranchUse
from stacktool.stack.pulls import Review
from stacktool.values import replace
from tools.harness.hosts import chain

AWKWARD = '-"$x" `y` \\ {z} ...Pull \'; %s <b> 解析 🚀'


@pytest.fixture
def forge(host):
    return host.forge()


def reread(forge, pull, **options):
    return forge.read(Query(pulls=frozenset({pull.number}), **options)).pulls[pull.number]


def squash(forge, pull):
    return forge.merge_pull(pull, head=pull.head_sha, how=DirectMerge("squash", AWKWARD, "Why"))


def test_a_read_describes_the_viewer_and_the_repository(host, forge):
    view = forge.read(Query())
    trunk = host.trunk
    assert (view.viewer, view.trunk, view.trunk_tip) == (host.login("ann"), trunk, host.tip(trunk))
    project = view.project
    assert (project.name, project.url, project.default_branch) == (host.name, host.url, trunk)
    assert (project.permission, project.newest_pull) == (host.role, host.newest_pull)


def test_what_does_not_exist_is_left_out(host, forge):
    nothing = frozenset({"no/such"})
    names = dict.fromkeys(("branches", "heads", "bases", "files"), nothing)
    numbers = frozenset({host.newest_pull + 7, 2**40})
    query = Query("gone", numbers, prefix="no/", template=True, verdicts=True, **names)
    view = forge.read(query)
    assert (view.trunk, view.trunk_tip, view.template) == ("gone", None, None)
    assert view.pulls == view.branches == view.listed == view.files == {}


def test_files_and_the_template_come_from_trunk(host, forge):
    host.commit(host.trunk, {"docs/a b": "é\n", ".github/pull_request_template.md": "Why?\r\n"})
    host.commit("gh/release", {"docs/a b": "old\n"})
    paths = frozenset({"docs/a b", "docs", "missing"})
    view = forge.read(Query(files=paths, template=True))
    assert (view.files, view.template) == ({"docs/a b": "é\n"}, "Why?\n")
    assert forge.read(Query("gh/release", files=paths)).files == {"docs/a b": "old\n"}


def test_branches_by_name_and_by_prefix(host, forge):
    names = ["gh/ann/1/head", 'gh/ann/2/"é$x"#%', "gh/anna/1/head"]
    tips = {name: host.commit(name, {"a": name}) for name in names}
    view = forge.read(Query(branches=frozenset(names), prefix="gh/ann/"))
    assert view.branches == tips
    assert {name: one.sha for name, one in view.listed.items()} == {n: tips[n] for n in names[:2]}


def test_pull_requests_open_in_order_and_their_text_stays_text(host, forge):
    first, second = chain(host, 2)
    opened = forge.create_pulls([replace(first, title=AWKWARD, body=f"{AWKWARD}\r\nb"), second])
    assert [(pull.number, pull.head, pull.base) for pull in opened] == [
        (opened[0].number, first.head, host.trunk),
        (opened[0].number + 1, second.head, first.head),
    ]
    pull = reread(forge, opened[0])
    assert pull == opened[0]
    assert (pull.title, pull.body, pull.author) == (AWKWARD, f"{AWKWARD}\nb", host.login("ann"))
    assert (pull.state, pull.head_sha, pull.fork) == ("open", host.tip(first.head), None)
    assert forge.pull_number(pull.url) == pull.number
    assert forge.read(Query()).project.newest_pull == opened[1].number


def test_creating_again_yields_the_same_pull_requests(host, forge):
    wanted = chain(host, 3)
    first = forge.create_pulls(wanted[:2])[0].number
    assert [pull.number - first for pull in host.forge().create_pulls(wanted)] == [0, 1, 2]


def test_a_pull_request_that_cannot_be_opened_is_named(host, forge):
    [wanted] = chain(host, 1)
    with pytest.raises(Refused, match="Change 1") as caught:
        forge.create_pulls([replace(wanted, base="gone")])
    assert caught.value.details


def test_pull_requests_by_head_and_by_base(host, forge):
    wanted = chain(host, 3)
    one, two, three = forge.create_pulls(wanted)
    forge.close_pull(three)
    forge.close_pull(three)
    view = forge.read(Query(bases=frozenset({one.head, two.head})))
    assert view.pulls == {two.number: two}
    assert view.branches == {one.head: one.head_sha, two.head: two.head_sha}
    by_head = Query(heads=frozenset({three.head}))
    assert forge.read(by_head).pulls[three.number].state == "closed"
    forge.create_pulls(wanted[2:])
    assert list(forge.read(by_head).pulls) == [three.number + 1]


def test_an_edit_changes_only_what_it_names(host, forge):
    one, two = forge.create_pulls(chain(host, 2))
    forge.edit_pulls([PullEdit(one, body="", draft=True), PullEdit(two, AWKWARD, base=host.trunk)])
    assert reread(forge, one) == replace(one, body="", draft=True)
    assert reread(forge, two) == replace(two, title=AWKWARD, base=host.trunk)
    forge.edit_pulls([PullEdit(one, draft=False), PullEdit(two, draft=False)])
    assert not reread(forge, one).draft
    with pytest.raises(Refused, match=f"#{two.number}"):
        forge.edit_pulls([PullEdit(two, base="gone")])


def test_labels(host, forge):
    [pull] = forge.create_pulls(chain(host, 1))
    host.add_label("stacktool live")
    forge.add_labels(pull.number, ["stacktool live"])
    assert reread(forge, pull).labels == ("stacktool live",)


def test_reviewers(host, forge):
    ann, bob = host.login("ann"), host.login("bob")
    [pull] = forge.create_pulls(chain(host, 1))
    forge.request_reviews(pull, [bob])
    assert reread(forge, pull).requested_reviewers == (bob,)
    for unfit in (ann, "elsewhere/core"):
        with pytest.raises(UsageError, match=unfit):
            forge.request_reviews(pull, [unfit])


def test_teams(host, forge):
    team = host.add_team("core", ["ann", "bob"])
    assert forge.team_members(team) == {"ann", "bob"}
    assert forge.team_members(f"{team}-x") is None
    [pull] = forge.create_pulls(chain(host, 1))
    forge.request_reviews(pull, ["bob", team])
    assert set(reread(forge, pull).requested_reviewers) == {"bob", team}


def test_verdicts_hold_each_persons_latest_opinion(host, forge):
    bob = host.login("bob")
    [pull] = forge.create_pulls(chain(host, 1))
    host.review(pull.number, "bob", approve=False)
    host.review(pull.number, "bob")
    [review] = reread(forge, pull, verdicts=True).reviews
    assert review == Review(bob, "approved", pull.head_sha, by_writer=True, target=review.target)
    assert forge.permission(bob) == "write"


def test_a_reader_is_known_as_one(host, forge):
    eve = host.login("eve")
    assert forge.permission(eve) == host.forge("eve").read(Query()).project.permission == "read"
    [pull] = forge.create_pulls(chain(host, 1))
    host.review(pull.number, "eve", approve=False)
    [review] = reread(forge, pull, verdicts=True).reviews
    assert review == Review(eve, "changes-requested", pull.head_sha, False, target=review.target)


def test_verdicts_hold_the_checks(host, forge):
    [pull] = forge.create_pulls(chain(host, 1))
    for name, state in {"a": "success", "b": "error", "c": "pending"}.items():
        host.report_status(pull.head_sha, name, state)
    pull = reread(forge, pull, verdicts=True)
    assert {c.name: c.state for c in pull.checks} == {"a": "passed", "b": "failed", "c": "pending"}
    assert tuple(forge.commit_checks(pull.head_sha)) == pull.checks
    assert tuple(forge.bot.bulk_read([], [pull.head_sha]).checks[pull.head_sha]) == pull.checks
    assert forge.commit_checks(host.tip(host.trunk)) == []


def test_comments(host, forge):
    ann, bob = host.login("ann"), host.login("bob")
    [pull] = forge.create_pulls(chain(host, 1))
    posted = [one.add_comment(pull.number, AWKWARD) for one in (forge, host.forge("bob"))]
    assert forge.comments(pull.number) == posted
    assert [(one.author, one.body) for one in posted] == [(ann, AWKWARD), (bob, AWKWARD)]


def test_merging_twice_yields_the_one_commit(host, forge):
    [pull] = forge.create_pulls(chain(host, 1))
    commit = squash(forge, pull)
    assert squash(forge, pull) == commit == host.tip(host.trunk)
    merged = reread(forge, pull)
    assert (merged.state, merged.merge_commit) == ("merged", commit)
    forge.close_pull(pull)


def test_a_merge_is_pinned_to_its_head(host, forge):
    [pull] = forge.create_pulls(chain(host, 1))
    trunk = host.tip(host.trunk)
    host.commit(pull.head, {"late": "unreviewed"})
    with pytest.raises(HeadMoved):
        squash(forge, pull)
    assert host.tip(host.trunk) == trunk


def test_a_conflict_refuses_the_merge(host, forge):
    [pull] = forge.create_pulls(chain(host, 1))
    host.commit(host.trunk, {"1.txt": "other\n"})
    with pytest.raises(MergeRefused, match=f"#{pull.number}") as caught:
        squash(forge, pull)
    assert caught.value.details


def test_people_who_do_not_exist(forge):
    assert [forge.permission(login) for login in ("no-such-user-4f1c9a", "..")] == ["none", "none"]
    assert forge.login_for_email("nobody@stacktool.invalid") is None


def test_a_bad_token_is_named_by_its_source(host):
    with pytest.raises(UsageError, match="git's credential helper") as caught:
        host.forge(token="ghp_secret").read(Query())
    assert "secret" not in repr((vars(caught.value), host.progress.traces))


def test_a_repository_that_is_not_there(host):
    with pytest.raises(UsageError, match=f"no repository {host.name}-x"):
        host.forge(url=f"{host.url}-x").read(Query())


def test_owners_who_do_not_exist_are_void(host, forge):
    ann, nobody = f"@{host.login('ann')}", "@no-such-user-4f1c9a"
    commit = host.commit("gh/owners", {".github/CODEOWNERS": f"* {ann} {nobody}\n"})
    assert forge.void_owners(commit, [ann, nobody]) == {nobody}
    assert forge.void_owners(commit, [ann]) == set()


# The past


def test_a_reopening_and_a_retarget_are_remembered(host, forge):
    one, two = forge.create_pulls(chain(host, 2))
    before = forge.add_comment(two.number, "Now").created
    assert forge.past.of_pull(two.number) == PullPast(None, was_retargeted=False)
    forge.close_pull(one)
    host.reopen(one.number)
    host.next_second()
    forge.edit_pulls([PullEdit(two, base=host.trunk)])
    reopened = forge.past.of_pull(one.number)
    assert reopened.reopened >= before and not reopened.was_retargeted
    assert forge.past.of_pull(two.number) == PullPast(None, True, former_bases=(one.head,))
    two = reread(forge, two)
    then, now = (forge.bot.target_at(two, moment) for moment in (before, before + 3600))
    assert (then.branch, then.is_past, now.branch) == (one.head, True, host.trunk)


def test_where_a_branch_has_been(host, forge):
    [pull] = forge.create_pulls(chain(host, 1))
    other = host.commit("gh/other", {"other": "text\n"})
    host.eventually(lambda: forge.bot.head_at(pull, float("inf")) == pull.head_sha)
    before = forge.add_comment(pull.number, "Now").created
    host.next_second()
    host.force_push(pull.head, other)
    host.eventually(lambda: forge.bot.head_at(pull, before + 3600) == other)
    assert forge.bot.head_at(pull, before) == pull.head_sha
    assert forge.bot.head_at(pull, 0) == ""
    assert pull.head_sha in forge.past.former_tips(pull.head, before)
    assert forge.past.new_name("gh/never/was") is None
    assert forge.past.pushes(pull.head)[-1] == Push(host.login("ann"), other)
    assert forge.past.pushes("gh/never/was") == []
    records = forge.past.of_branches([pull.head, *(f"gh/never/was-{n}" for n in range(4))])
    assert pull.head_sha in records[pull.head].former_tips
    assert [record.is_shown for record in records.values()].count(True) == 1


def test_what_branches_are_used_for(host, forge):
    one, two = forge.create_pulls(chain(host, 2))
    uses = forge.branch_uses([host.trunk, one.head, two.head, "gh/never/was"])
    assert uses[host.trunk].is_default and one.number in uses[host.trunk].pulls_into
    assert uses[one.head] == BranchUse(pulls_from=(one.number,), pulls_into=(two.number,))
    assert uses[two.head] == BranchUse(pulls_from=(two.number,))
    assert uses["gh/never/was"] == BranchUse()


def test_an_edit_by_the_author_is_dated(host, forge):
    for pull, field in zip(forge.create_pulls(chain(host, 2)), ("title", "body"), strict=True):
        host.next_second()
        before = forge.add_comment(pull.number, "Now").created
        assert not forge.bot.author_edited_since(pull, before)
        host.next_second()
        host.next_second()
        forge.edit_pulls([PullEdit(pull, **{field: "Other words"})])
        assert forge.bot.author_edited_since(pull, before)
        assert not forge.bot.author_edited_since(pull, before + 3600)


# The bot's part


def test_the_bot_finds_edits_and_deletes_comments(host, forge):
    bot, [pull] = forge.bot, forge.create_pulls(chain(host, 1))
    kept, gone = (forge.add_comment(pull.number, text) for text in (AWKWARD, "Oops"))
    assert (kept.number, kept.edited) == (pull.number, False)
    assert bot.conversation(pull.number) == bot.comments_since(kept.created)[-2:] == [kept, gone]
    assert bot.comments_since(kept.created + 3600) == []
    assert bot.conversation(pull.number + 7) is None
    bulk = bot.bulk_read([pull.number, pull.number + 7], [])
    assert bulk.conversations == {pull.number: [kept, gone]}
    host.next_second()
    bot.edit_comment(kept.id, "Better")
    for _ in range(2):
        bot.react(kept.id, "+1")
        bot.delete_comment(gone.id)
    bot.edit_comment(gone.id, "Too late")
    [now] = bot.conversation(pull.number)
    assert (now.id, now.body, now.created, now.edited) == (kept.id, "Better", kept.created, True)
    assert [one.body for one in bot.comments_since(now.updated)] == ["Better"]
    assert forge.dequeue_pull(pull)
    assert reread(forge, pull).state == "open"


def test_an_open_issue_is_found_by_its_label(host, forge):
    bot, label = forge.bot, "stacktool live"
    host.open_issue("Plain")
    freeze = host.open_issue("Freeze")
    assert (bot.has_label(label), bot.open_issue_with(label)) == (False, None)
    [pull] = forge.create_pulls(chain(host, 1))
    forge.add_labels(pull.number, [label])
    assert (bot.has_label(label), bot.open_issue_with(label)) == (True, None)
    forge.add_labels(freeze, [label])
    assert bot.open_issue_with(label) == freeze
    assert (bot.open_pulls_with(label.upper()), bot.open_pulls_with("other")) == (
        {pull.number},
        set(),
    )


# The chores' part


def test_a_survey_shows_what_has_changed(host, forge):
    [pull] = forge.create_pulls(chain(host, 1))
    number, sha = pull.number, pull.head_sha

    def survey(pulls=()):
        return forge.chores.survey(since=None, pulls=pulls, commits=[sha], files=["settings"])

    first = survey()
    summary = first.summaries[number]
    assert (summary.is_open, summary.checks, first.newest) == (True, None, summary.updated)
    assert survey() == first
    forge.chores.set_status(sha, "coverage", "80%")
    [status] = forge.commit_checks(sha)
    assert (status.name, status.state, status.summary) == ("coverage", "passed", "80%")
    checked = survey()
    assert (checked.summaries[number].checks, checked.files) == ("passed", first.files)
    assert checked.summaries[number].digest != summary.digest
    assert checked.commits[sha] != first.commits[sha]
    host.report_status(sha, "tests", "failure")
    assert survey().summaries[number].checks == "failed"
    assert forge.chores.evidence([sha]) == {}, "a status has no logs"
    forge.close_pull(pull)
    host.commit(host.trunk, {"settings": "new\n"})
    last = survey([number])
    assert not last.summaries[number].is_open and last.files != first.files


def test_a_timeline_says_who_did_what(host, forge):
    ann, label = host.login("ann"), "stacktool live"
    [pull] = forge.create_pulls(chain(host, 1))
    forge.add_labels(pull.number, [label])
    comment = forge.add_comment(pull.number, AWKWARD)
    for _ in range(2):
        forge.chores.remove_label(pull.number, label)
    [(number, timeline)] = forge.chores.timelines([pull.number, pull.number + 7]).items()
    assert (number, {event.actor for event in timeline.events}) == (pull.number, {ann})
    assert [(event.kind, event.subject, event.comment_id) for event in timeline.events] == [
        ("other", "", None),
        ("label", label, None),
        ("comment", AWKWARD, comment.id),
        ("unlabel", label, None),
    ]
    forge.edit_pulls([PullEdit(pull, body="Edited since")])
    forge.chores.rewrite_body(pull, lambda body: f"{body}, and rewritten")
    assert reread(forge, pull) == replace(pull, body="Edited since, and rewritten")
