"""What every forge must do, over real HTTP."""

import pytest

from stacktool.errors import Refused, UsageError
from stacktool.forge.protocol import HeadMoved, MergeRefused, PullEdit, Query
from stacktool.stack.pulls import Review
from stacktool.values import replace
from tests.forge.hosts import chain

AWKWARD = '-"$x" `y` \\ {z} ...Pull \'; %s <b> 解析 🚀'


@pytest.fixture
def forge(host):
    return host.forge()


def reread(forge, pull, **options):
    return forge.read(Query(pulls=frozenset({pull.number}), **options)).pulls[pull.number]


def squash(forge, pull):
    return forge.merge_pull(pull, head=pull.head_sha, style="squash", title=AWKWARD, body="Why")


def test_a_read_describes_the_viewer_and_the_repository(host, forge):
    view = forge.read(Query())
    assert (view.viewer, view.trunk, view.trunk_tip) == ("ann", "trunk", host.tip("trunk"))
    project = view.project
    assert (project.name, project.url, project.default_branch) == (host.name, host.url, "trunk")
    assert (project.permission, project.newest_pull) == ("write", 0)
    assert host.forge("eve").read(Query()).project.permission == "read"


def test_what_does_not_exist_is_left_out(forge):
    nothing = frozenset({"no/such"})
    names = dict.fromkeys(("branches", "heads", "bases", "files"), nothing)
    query = Query(
        "gone", frozenset({7, 2**40}), prefix="no/", template=True, verdicts=True, **names
    )
    view = forge.read(query)
    assert (view.trunk, view.trunk_tip, view.template) == ("gone", None, None)
    assert view.pulls == view.branches == view.listed == view.files == {}


def test_files_and_the_template_come_from_trunk(host, forge):
    host.commit("trunk", {"docs/a b": "é\n", ".github/pull_request_template.md": "Why?\r\n"})
    host.commit("release", {"docs/a b": "old\n"})
    paths = frozenset({"docs/a b", "docs", "missing"})
    view = forge.read(Query(files=paths, template=True))
    assert (view.files, view.template) == ({"docs/a b": "é\n"}, "Why?\n")
    assert forge.read(Query("release", files=paths)).files == {"docs/a b": "old\n"}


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
        (1, first.head, "trunk"),
        (2, second.head, first.head),
    ]
    pull = reread(forge, opened[0])
    assert pull == opened[0]
    assert (pull.title, pull.body, pull.author) == (AWKWARD, f"{AWKWARD}\nb", "ann")
    assert (pull.state, pull.head_sha, pull.fork) == ("open", host.tip(first.head), None)
    assert forge.pull_number(pull.url) == 1
    assert forge.read(Query()).project.newest_pull == 2


def test_creating_again_yields_the_same_pull_requests(host, forge):
    wanted = chain(host, 3)
    forge.create_pulls(wanted[:2])
    assert [pull.number for pull in host.forge().create_pulls(wanted)] == [1, 2, 3]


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
    assert view.pulls == {2: two}
    assert view.branches == {one.head: one.head_sha, two.head: two.head_sha}
    by_head = Query(heads=frozenset({three.head}))
    assert forge.read(by_head).pulls[3].state == "closed"
    forge.create_pulls(wanted[2:])
    assert list(forge.read(by_head).pulls) == [4]


def test_an_edit_changes_only_what_it_names(host, forge):
    one, two = forge.create_pulls(chain(host, 2))
    forge.edit_pulls([PullEdit(one, body="", draft=True), PullEdit(two, AWKWARD, base="trunk")])
    assert reread(forge, one) == replace(one, body="", draft=True)
    assert reread(forge, two) == replace(two, title=AWKWARD, base="trunk")
    forge.edit_pulls([PullEdit(one, draft=False), PullEdit(two, draft=False)])
    assert not reread(forge, one).draft
    with pytest.raises(Refused, match="#2"):
        forge.edit_pulls([PullEdit(two, base="gone")])


def test_labels_and_reviewers(host, forge):
    [pull] = forge.create_pulls(chain(host, 1))
    team = host.add_team("core", ["bob"])
    host.add_label("needs docs")
    forge.add_labels(1, ["needs docs"])
    forge.request_reviews(pull, ["bob", team])
    pull = reread(forge, pull)
    assert (pull.labels, set(pull.requested_reviewers)) == (("needs docs",), {"bob", team})
    for unfit in ("ann", "elsewhere/core"):
        with pytest.raises(UsageError, match=unfit):
            forge.request_reviews(pull, [unfit])


def test_verdicts_hold_each_persons_latest_opinion_and_the_checks(host, forge):
    [pull] = forge.create_pulls(chain(host, 1))
    host.review(1, "bob", approve=False)
    host.review(1, "bob")
    host.review(1, "eve", approve=False)
    for name, state in {"a": "success", "b": "error", "c": "pending"}.items():
        host.report_status(pull.head_sha, name, state)
    pull = reread(forge, pull, verdicts=True)
    assert set(pull.reviews) == {
        Review("bob", "approved", pull.head_sha, by_writer=True),
        Review("eve", "changes-requested", pull.head_sha, by_writer=False),
    }
    assert {c.name: c.state for c in pull.checks} == {"a": "passed", "b": "failed", "c": "pending"}
    assert tuple(forge.commit_checks(pull.head_sha)) == pull.checks
    assert forge.commit_checks(host.tip("trunk")) == []


def test_comments(host, forge):
    forge.create_pulls(chain(host, 1))
    posted = [forge.add_comment(1, AWKWARD), host.forge("bob").add_comment(1, AWKWARD)]
    assert forge.comments(1) == posted
    assert [(one.author, one.body) for one in posted] == [("ann", AWKWARD), ("bob", AWKWARD)]


def test_merging_twice_yields_the_one_commit(host, forge):
    [pull] = forge.create_pulls(chain(host, 1))
    commit = squash(forge, pull)
    assert squash(forge, pull) == commit == host.tip("trunk")
    merged = reread(forge, pull)
    assert (merged.state, merged.merge_commit) == ("merged", commit)
    forge.close_pull(pull)


def test_a_merge_is_pinned_to_its_head(host, forge):
    [pull] = forge.create_pulls(chain(host, 1))
    trunk = host.tip("trunk")
    host.commit(pull.head, {"late": "unreviewed"})
    with pytest.raises(HeadMoved):
        squash(forge, pull)
    assert host.tip("trunk") == trunk


def test_a_conflict_refuses_the_merge(host, forge):
    [pull] = forge.create_pulls(chain(host, 1))
    host.commit("trunk", {"1.txt": "other\n"})
    with pytest.raises(MergeRefused, match="#1") as caught:
        squash(forge, pull)
    assert caught.value.details


def test_people(host, forge):
    logins = ("bob", "eve", "nobody", "..")
    assert [forge.permission(login) for login in logins] == ["write", "read", "none", "none"]
    team = host.add_team("core", ["ann", "bob"])
    assert forge.team_members(team) == {"ann", "bob"}
    assert forge.team_members(f"{team}-x") is None
    assert forge.login_for_email("nobody@example.com") is None


def test_a_bad_token_is_named_by_its_source(host):
    with pytest.raises(UsageError, match="git's credential helper") as caught:
        host.forge(token="ghp_secret").read(Query())
    assert "secret" not in repr((vars(caught.value), host.progress.traces))


def test_a_repository_that_is_not_there(host):
    with pytest.raises(UsageError, match=f"no repository {host.name}-x"):
        host.forge(url=f"{host.url}-x").read(Query())
