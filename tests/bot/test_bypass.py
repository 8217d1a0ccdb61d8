"""What lands by a push or a batch is what the merge button would have allowed, in its turn."""

import pytest

from tools.harness.bot import POLICY

OWNERS = {".github/CODEOWNERS": "/pay/ @bob\n"}


@pytest.fixture(params=["add_ruleset", "protect"])
def guard(request, bot, origin):
    """Protects trunk, with a batch queue's bot on the bypass list.

    Classic protection hides its rules on reviews from the bot, so the policy names the approvals.
    """
    bot.switch_on("batch", land="approvals = 1")
    return lambda **rules: getattr(origin, request.param)("main", bypass=["mergebot"], **rules)


def push_unseen(origin, number, who):
    origin.commit(origin.pulls[number].head, who, {"unseen.txt": "x\n"}, "One more thing")


def test_a_batch_keeps_the_rule_on_the_last_push_for_an_upper_change(bot, ann, origin, guard):
    guard(approvals=1, last_push_approval=True)
    ann.submit("A", "B")
    bot.approve(1)
    push_unseen(origin, 2, "bob")
    origin.review(2, "bob")
    bot.ask(2)

    bot.settle()

    assert "unseen.txt" not in origin.files("main")
    assert "only that of bob, who pushed it" in bot.reply(2)
    bot.approve(2)
    bot.drain()
    assert "unseen.txt" in origin.files("main")


def test_a_rebase_by_the_bot_does_not_hide_who_pushed_last(bot, ann, origin):
    bot.switch_on("batch")
    origin.add_ruleset("main", approvals=1, last_push_approval=True, bypass=["mergebot"])
    ann.submit("A")
    push_unseen(origin, 1, "bob")
    bot.land("Other")
    bot.ask(1, "rebase")
    bot.drain()
    origin.review(1, "bob")
    bot.ask(1)

    bot.settle()

    assert "unseen.txt" not in origin.files("main")


def test_a_batch_dismisses_the_stale_approval_of_an_upper_change(bot, ann, origin, guard):
    guard(approvals=1, dismiss_stale=True)
    ann.submit("A", "B")
    bot.approve(1, 2)
    ann.amend("B", {"unseen.txt": "x\n"})
    ann.run("submit")
    bot.ask(2)

    bot.settle()

    assert "unseen.txt" not in origin.files("main")
    assert "The patch has changed since cat approved" in bot.reply(2)


def test_an_approved_stack_lands_in_a_batch_under_both_rules(bot, ann, guard):
    guard(approvals=1, dismiss_stale=True, last_push_approval=True)
    ann.submit("A", "B")
    bot.approve(1, 2)
    bot.ask(2)

    bot.drain()

    assert bot.landed() == ["A (#1)", "B (#2)"]


def test_a_batch_holds_a_change_to_the_owners_that_land_ahead_of_it(bot, origin):
    bot.switch_on("batch", land="code_owners = true")
    bot.ask(bot.pull_request("Own", OWNERS))
    bot.ask(bot.pull_request("Pay", {"pay/rates.py": "x\n"}))

    bot.settle()

    assert bot.landed() == ["Own (#1)"]
    assert "No code owner of pay/rates.py" in bot.reply(2)


def test_a_batch_holds_a_change_to_the_policy_that_lands_ahead_of_it(bot, origin):
    bot.switch_on("batch")
    stricter = origin.files("main")[POLICY].replace("[land]\n", '[land]\nblocking_labels = ["x"]\n')
    bot.ask(bot.pull_request("Rule", {POLICY: stricter}))
    origin.label(bot.pull_request("Late"), "cat", "x")
    bot.ask(2)

    bot.settle()

    assert bot.landed() == ["Rule (#1)"]


@pytest.mark.parametrize("method", ["push", "merge"])
def test_land_holds_a_change_to_the_owners_that_the_change_below_brings(bot, ann, origin, method):
    bot.configure("code_owners = true")
    ann.rebase()
    ann.commit("Own", OWNERS)
    ann.commit("Pay", {"pay/rates.py": "x\n"})
    ann.run("submit")
    bot.approve(1, 2)

    run = ann.run("land", "--method", method, status=3)

    assert "A change below it brings that rule." in run.stderr
    assert ann.wrote_nothing()


def test_a_push_does_not_skip_the_rule_that_a_branch_be_up_to_date(ann, origin):
    origin.add_workflow("test")
    ann.submit("A")
    origin.commit("main", "cat", {"news.txt": "x\n"}, "News")
    origin.add_ruleset("main", checks=["test"], strict=True, bypass=["ann"])

    run = ann.run("land", "--method", "push", status=3)

    assert "up to date" in run.stderr
    assert ann.wrote_nothing()


@pytest.mark.parametrize(
    ("rule", "words"),
    [({"deployments": ["staging"]}, "Require deployments"), ({"signatures": True}, "signed")],
)
def test_a_batch_does_not_skip_a_rule_that_the_bot_cannot_meet(bot, origin, rule, words):
    bot.switch_on("batch")
    origin.add_ruleset("main", approvals=1, bypass=["mergebot"], **rule)
    bot.ask(bot.pull_request("Feature"))

    bot.settle()

    assert bot.landed() == []
    assert words in bot.reply(1)
