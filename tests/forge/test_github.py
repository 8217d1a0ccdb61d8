"""What is particular to GitHub: request counts, pages, rules, Apps and renames."""

import pytest

from stacktool.errors import UsageError
from stacktool.forge.protocol import (
    BaseMoved,
    DirectMerge,
    HeadMoved,
    MergeRefused,
    PullEdit,
    Query,
)
from stacktool.sandbox import ACTIONS_APP_ID, BAD_GATEWAY, Fault, Latency
from stacktool.stack.pulls import MessageRule, RequiredCheck, TrunkRules
from stacktool.values import replace
from tools.harness.hosts import chain

FIRST = Query(pulls=frozenset({1}), verdicts=True)


def everything_about(count):
    slots = [f"gh/ann/{number}" for number in range(1, count + 1)]
    heads = frozenset(f"{slot}/head" for slot in slots)
    return Query(
        pulls=frozenset(range(1, count + 1)),
        branches=heads | {f"{slot}/{part}" for slot in slots for part in ("orig", "base")},
        heads=heads,
        bases=heads | {f"{slot}/base" for slot in slots},
        prefix="gh/ann/",
        files=frozenset({".github/stacktool.toml", "README.md"}),
        template=True,
        verdicts=True,
    )


def test_thirty_changes_take_three_requests_to_open_and_one_to_read(github):
    forge, traffic = github.forge(), github.sandbox.traffic
    forge.read(Query())
    opened = forge.create_pulls(chain(github, 30))
    assert [pull.number for pull in opened] == list(range(1, 31))
    assert [call.writes for call in traffic.requests] == [0, 10, 10, 10]
    assert len(forge.read(everything_about(30)).pulls) == 30
    assert len(traffic.requests) == len(github.progress.traces) == 5
    assert not any("gh/ann" in call.document or "Change 1" in call.document for call in traffic)


def test_a_big_stack_is_read_four_requests_at_a_time(github):
    forge, traffic = github.forge(), github.sandbox.traffic
    forge.create_pulls(chain(github, 2))
    traffic.clear()
    github.sandbox.latency = Latency(request=0.2)
    assert list(forge.read(everything_about(170)).pulls) == [1, 2]
    assert len(traffic.requests) == 5
    assert traffic.most_at_once <= 4


def test_edits_are_spread_over_four_requests_and_send_only_what_is_set(github):
    forge, traffic = github.forge(), github.sandbox.traffic
    *pulls, untouched = forge.create_pulls(chain(github, 11))
    traffic.clear()
    github.sandbox.latency = Latency(request=0.2)
    forge.edit_pulls([*(PullEdit(pull, body="New") for pull in pulls), PullEdit(untouched)])
    assert sorted(call.writes for call in traffic) == [2, 2, 3, 3]
    assert traffic.most_at_once == 4
    sent = {key for call in traffic for given in call.variables.values() for key in given}
    assert sent == {"pullRequestId", "body"}


def test_every_list_is_read_to_its_end(github):
    forge, repo, names = github.forge(), github.repo, [f"n{index}" for index in range(105)]
    [pull] = forge.create_pulls(chain(github, 1))
    team = github.add_team("all", names)
    repo.label(1, "ann", *names[:40])
    for name in names:
        repo.set_branch(f"many/{name}", "ann", pull.head_sha)
        repo.report_check(pull.head_sha, name)
        repo.report_status(pull.head_sha, name)
        repo.start_thread(1, name, "1.txt", "Why?")
        repo.review(1, name)
        repo.comment(1, name, "Hello")
        repo.add_ruleset("trunk", checks=[name])
    for name in names[:7]:
        repo.open_pull("ann", f"many/{name}")
    forge.request_reviews(pull, ["bob"])
    view = forge.read(replace(FIRST, prefix="many/", bases=frozenset({"trunk"})))
    pull = view.pulls[1]
    assert (len(view.pulls), len(view.listed), len(view.rules.checks)) == (8, 105, 105)
    assert (len(pull.labels), pull.unresolved_threads) == (40, 105)
    assert sorted(check.name for check in pull.checks) == sorted(names * 2)
    assert sorted(review.author for review in pull.reviews) == sorted(names)
    assert [comment.author for comment in forge.comments(1)] == names
    assert forge.team_members(team) == set(names)


def test_a_file_that_graphql_will_not_give_whole_is_fetched(github):
    files = {"CODEOWNERS": "/src/ @ann\n" * 100_000, "binary": "a\0b"}
    github.commit("trunk", files)
    assert github.forge().read(Query(files=frozenset(files))).files == files


def test_check_runs(github):
    sha, repo = github.tip("trunk"), github.repo
    repo.report_check(sha, "lint", "skipped")
    repo.report_check(sha, "test", "cancelled", title="Stopped")
    repo.report_check(sha, "test", None)
    lint, first, rerun = sorted(github.forge().commit_checks(sha), key=lambda check: check.order)
    assert (lint.state, first.state, rerun.state) == ("passed", "failed", "pending")
    assert (first.summary, first.app_id, first.source) == ("Stopped", ACTIONS_APP_ID, rerun.source)
    assert first.source.startswith("CI")


def test_a_forks_branch_is_not_taken_for_ours(github):
    forge, [wanted] = github.forge(), chain(github, 1)
    forge.create_pulls([wanted])
    for index in range(6):
        github.repo.grant(f"guest{index}", "read")
        fork = github.sandbox.fork(github.repo, f"guest{index}")
        fork.commit(wanted.head, f"guest{index}", {"theirs": "x"})
        github.repo.open_pull(f"guest{index}", f"guest{index}:{wanted.head}")
    view = forge.read(Query(pulls=frozenset({7}), heads=frozenset({wanted.head}), verdicts=True))
    assert list(view.pulls) == [1, 7]
    assert (view.pulls[7].fork, view.pulls[7].author_can_write) == (fork.full_name, False)
    assert view.branches[wanted.head] == github.tip(wanted.head)


def test_classic_protection_and_rulesets_fold_into_the_stricter(github):
    repo = github.repo
    assert github.forge().read(FIRST).rules == TrunkRules()
    repo.grant("bob", "admin")
    repo.protect("trunk", approvals=2, dismiss_stale=True, checks=["test"], signatures=True)
    repo.add_ruleset("trunk", approvals=1, code_owners=True, checks={"lint": 5}, strict=True)
    repo.add_ruleset("trunk", merge_methods=["squash"], message_pattern="^JIRA-")
    repo.add_ruleset("other", linear_history=True)
    everything = TrunkRules(
        pull_request=True,
        approvals=2,
        code_owners=True,
        dismiss_stale=True,
        checks=(RequiredCheck("test"), RequiredCheck("lint", 5)),
        strict=True,
        signatures=True,
        styles=frozenset({"squash"}),
        message_rules=(MessageRule("regex", "^JIRA-"),),
        undeletable=True,
    )
    assert github.forge("bob").read(FIRST).rules == everything
    partly_hidden = replace(everything, dismiss_stale=None, last_push_approval=None)
    assert github.forge("ann").read(FIRST).rules == partly_hidden


def test_the_merge_queue(github):
    forge = github.forge()
    github.repo.protect("trunk", merge_queue="squash", approvals=1)
    github.repo.settings.queue_paused = True
    [pull] = forge.create_pulls(chain(github, 1))
    with pytest.raises(MergeRefused):
        forge.enqueue_pull(pull, head=pull.head_sha)
    github.review(1, "bob")
    with pytest.raises(HeadMoved):
        forge.enqueue_pull(pull, head=github.tip("trunk"))
    github.sandbox.trap(BAD_GATEWAY, phase="after")
    forge.enqueue_pull(pull, head=pull.head_sha)
    forge.enqueue_pull(pull, head=pull.head_sha)
    view = forge.read(FIRST)
    assert (view.rules.queue, view.pulls[1].queued, view.pulls[1].state) == (True, True, "open")


def squash(forge, pull, head):
    return forge.merge_pull(pull, head=head, how=DirectMerge("squash", "Title", ""))


def test_a_merge_waits_for_a_lagging_head(github):
    forge = github.forge()
    [pull] = forge.create_pulls(chain(github, 1))
    github.repo.settings.head_lag = 2
    assert squash(forge, pull, github.commit(pull.head, {"late": "x"})) == github.tip("trunk")
    assert "late" in github.repo.files()
    assert github.progress.waits


def test_a_merge_stops_when_its_base_moves_or_changes(github):
    forge = github.forge()
    _, pull = forge.create_pulls(chain(github, 2))
    github.sandbox.trap(Fault(405, {"message": "Base branch was modified. Try again."}))
    with pytest.raises(BaseMoved):
        squash(forge, pull, pull.head_sha)

    def retarget_meanwhile(call):
        github.repo.edit(2, "bob", base="trunk")
        return BAD_GATEWAY

    github.sandbox.trap(retarget_meanwhile)
    with pytest.raises(BaseMoved, match="now targets trunk"):
        squash(forge, pull, pull.head_sha)
    assert github.repo.pulls[2].state == "open"


def test_a_bot_has_its_suffix_everywhere(github):
    github.repo.settings.actions_open_pulls = True
    forge, bot = github.forge(token=github.repo.actions_token()), "github-actions[bot]"
    [pull] = forge.create_pulls(chain(github, 1))
    github.repo.protect("trunk", approvals=1)
    view = forge.read(FIRST)
    assert (view.viewer, pull.author, forge.add_comment(1, "Hello").author) == (bot, bot, bot)
    assert (view.project.permission, view.rules.approvals) == ("write", 1)


def test_an_email_address_must_match_whole(github):
    forge, email = github.forge(), github.sandbox.add_user("bob").email
    assert (forge.login_for_email(email), forge.login_for_email(email[1:])) == ("bob", None)


def test_a_renamed_repository_is_followed(github):
    github.forge().create_pulls(chain(github, 1))
    github.repo.rename(f"{github.name}-renamed")
    forge = github.forge()
    assert forge.add_comment(1, "Hello") in forge.comments(1)
    view = forge.read(FIRST)
    assert view.project.name == f"{github.name}-renamed"
    assert forge.pull_number(view.pulls[1].url, view.project) == 1
    assert forge.pull_number(f"{github.url}/pull/1", view.project) == 1


def test_an_empty_repository_has_no_trunk_tip(github):
    empty = github.sandbox.add_repository(f"{github.name}-empty", files={})
    empty.grant("ann")
    assert github.forge(url=empty.url).read(everything_about(1)).trunk_tip is None


@pytest.mark.parametrize(
    ("field", "error"),
    [
        (
            "combinedSlug",
            {"type": "INSUFFICIENT_SCOPES", "message": "The '{}' field needs read:org"},
        ),
        ("allowedMergeMethods", {"message": "Field '{}' doesn't exist on type 'Parameters'"}),
    ],
)
def test_a_field_that_the_token_or_the_server_lacks_is_done_without(github, field, error):
    body = {"errors": [{**error, "message": error["message"].format(field)}]}
    trap = github.sandbox.trap(Fault(200, body), match=lambda call: field in call.document, times=9)
    forge = github.forge()
    forge.create_pulls(chain(github, 1))
    assert list(forge.read(FIRST).pulls) == [1]
    assert (len(trap.sprung), github.progress.waits) == (1, [])


def test_checks_that_the_token_cannot_see_do_not_pass_for_none(github):
    def hide(call):
        error = {"type": "FORBIDDEN", "path": ["repository", "pull", "statusCheckRollup"]}
        return Fault(200, {**call.reply, "errors": [{**error, "message": "Not accessible"}]})

    github.sandbox.trap(hide, phase="after")
    with pytest.raises(UsageError, match="may not read"):
        github.forge().read(FIRST)


def test_checks_are_those_of_the_head_that_is_shown(github):
    forge = github.forge()
    [pull] = forge.create_pulls(chain(github, 1))
    github.report_status(pull.head_sha, "test", "failure")

    def show_another_commits_checks(call):
        [found] = [
            one for one in call.reply["data"]["repository"].values() if "isDraft" in str(one)
        ]
        found["statusCheckRollup"]["commit"]["oid"] = github.tip("trunk")
        found["statusCheckRollup"]["contexts"]["nodes"][0]["state"] = "SUCCESS"
        return Fault(200, call.reply)

    github.sandbox.trap(show_another_commits_checks, phase="after")
    assert [check.state for check in forge.read(FIRST).pulls[1].checks] == ["failed"]


def test_an_enterprise_server_older_than_3_15_is_told_so(github):
    github.sandbox.version = (3, 14)
    forge = github.forge()
    forge.create_pulls(chain(github, 1))
    with pytest.raises(UsageError, match=r"older than 3\.15"):
        forge.read(FIRST)


def test_force_pushes_that_the_token_may_not_see_do_not_pass_for_none(github):
    forge = github.forge(token=github.repo.actions_token({"pull_requests": "read"}))
    with pytest.raises(UsageError, match="may not read the force-pushes") as caught:
        forge.past.former_tips("trunk", 0)
    assert "Contents: read" in caught.value.hint
