"""An approval counts only if it is a second person's, and only for what that person saw."""

import pytest

from tools.harness.bot import POLICY


@pytest.fixture
def fork(sandbox, origin):
    fork = sandbox.fork(origin, "dan")
    fork.commit("fix", "dan", {"fix.txt": "fix\n"}, "Fix")
    return fork


def test_one_writer_alone_lands_nothing_of_their_own_in_the_bots_pull_request(bot, origin):
    bot.switch_on()
    origin.add_ruleset("main", approvals=1)
    bot.ask(bot.land("Feature"), 'revert -m "Broken"', "ann")
    bot.settle()
    origin.commit(origin.pulls[2].head, "ann", {"extra.txt": "never reviewed\n"}, "Also this")
    origin.review(2, "ann")
    bot.ask(2, "merge", "ann")

    bot.settle()

    assert "extra.txt" not in origin.files("main")
    assert "The approval of ann does not count" in bot.reply(2)
    bot.approve(2)
    bot.drain()
    assert "extra.txt" in origin.files("main")


def test_whoever_asks_for_a_backport_cannot_approve_it(bot, origin):
    origin.set_branch("release", "cat", "main")
    bot.ask(bot.land("Feature"), "cherry-pick --onto release", "ann")
    bot.drain()
    origin.review(2, "ann")
    bot.ask(2, "merge", "ann")

    bot.settle()

    assert "Feature.txt" not in origin.files("release")
    bot.approve(2)
    bot.drain()
    assert "Feature.txt" in origin.files("release")


def test_a_maintainer_who_pushes_a_fix_and_then_approves_still_counts(bot, origin, queue):
    origin.add_ruleset("main", approvals=1, bypass=["mergebot"] if queue == "batch" else [])
    number = bot.pull_request("Feature", approved=False)
    origin.commit("feature", "cat", {"typo.txt": "fixed\n"}, "Fix a typo")
    bot.approve(number)
    bot.ask(number)

    bot.drain()

    assert "typo.txt" in origin.files("main")


def test_an_outsiders_push_ends_the_approval_whoever_opened_the_pull_request(bot, origin, fork):
    origin.commit("main", "cat", {POLICY: None}, "Have no policy")
    number = origin.open_pull("bob", "dan:fix", title="Fix").number
    bot.approve(number)
    fork.commit("fix", "dan", {"unseen.txt": "x\n"}, "More")
    bot.ask(number)

    bot.settle()

    assert "unseen.txt" not in origin.files("main")
    assert "The patch has changed since cat approved" in bot.reply(number)


@pytest.mark.parametrize("edit", [{"title": "Other words"}, {"body": "Closes #1"}])
def test_what_an_outsider_writes_after_the_command_does_not_land(bot, origin, fork, edit):
    other = bot.pull_request("Other", approved=False)
    number = origin.open_pull("dan", "dan:fix", title="Fix").number
    origin.report_status(fork.tip("fix"), "test", "pending")
    bot.approve(number)
    bot.ask(number)
    bot.tick(status=4)
    origin.edit(number, "dan", **edit)
    origin.report_status(fork.tip("fix"), "test", "success")

    bot.settle()

    assert (origin.pulls[other].state, bot.landed()) == ("open", [])
    assert "was edited after the command" in bot.reply(number)


def test_an_outsiders_edit_before_the_first_tick_ends_the_request_too(bot, origin, fork):
    number = origin.open_pull("dan", "dan:fix", title="Fix").number
    bot.approve(number)
    bot.ask(number)
    origin.edit(number, "dan", body="Other words")

    bot.settle()

    assert bot.landed() == []


def test_a_maintainer_may_correct_an_outsiders_title_after_the_command(bot, origin, fork):
    number = origin.open_pull("dan", "dan:fix", title="Fxi").number
    bot.ask(number)
    bot.tick(status=4)
    origin.edit(number, "cat", title="Fix")
    bot.approve(number)

    bot.drain()

    assert bot.landed() == ["Fix (#1)"]


@pytest.mark.parametrize(
    ("required", "who", "lands"),
    [('["test"]', "ann", False), ('["test"]', "cat", True), ("[]", "ann", True)],
)
def test_excusing_a_required_check_takes_the_right_to_force(bot, origin, required, who, lands):
    bot.configure(f"required_checks = {required}", 'force_by = ["cat"]')
    origin.add_workflow("test", verdict=lambda files: False, delay=0)
    bot.ask(bot.pull_request("Red"), "merge -i", who)

    bot.settle()

    assert ("Red.txt" in origin.files("main")) == lands
    assert lands or "`force_by`" in bot.reply(1)
