"""The bot's `cherry-pick`, asked for before or after the change has landed."""

import pytest

ASK = "cherry-pick --onto release/1"


@pytest.fixture(autouse=True)
def release(bot, origin):
    origin.set_branch("release/1", "cat", "main")
    origin.commit("main", "cat", {"later.txt": "later\n"})


def test_it_opens_one_backport_of_what_landed(bot, origin, ann):
    origin.merge(bot.pull_request("Fix"), "cat")
    bot.ask(1, ASK)
    bot.ask(1, ASK)

    bot.tick()

    assert bot.replies(1) == ["The backport to `release/1` is #2."] * 2
    backport = origin.pulls[2]
    assert (backport.title, backport.base) == ("[release/1] Fix", "release/1")
    assert backport.changed_paths == ["Fix.txt"]
    assert "already open" in ann.run("backport", 1, "--onto", "release/1").stdout
    assert ann.wrote_nothing()


def test_a_stack_is_backported_in_the_tick_that_lands_it_weeks_later(bot, origin, ann, sandbox):
    ann.commit("A", {"a.txt": "1\n"})
    ann.commit("B", {"a.txt": "2\n"})
    ann.run("submit")
    bot.ask(2, ASK)
    bot.ask(1, ASK)
    bot.tick()
    assert bot.reply(1) == "The backport to `release/1` opens once #1 has landed."
    sandbox.clock.advance(20 * 86400)
    bot.tick()
    bot.approve(1, 2)
    bot.ask(2)

    bot.tick()

    assert ann.open_pull_requests() == ["#3 [release/1] A", "#4 [release/1] B"]
    assert bot.replies(2)[0] == "The backport to `release/1` is #4."
    assert "(asked for by bob)" in origin.pulls[4].body and not bot.state.get("requests")


@pytest.mark.parametrize(
    "said", ["needs write access", "was edited", "Cancelled by", "closed without landing"]
)
def test_a_waiting_request_is_judged_again_when_its_turn_comes(bot, origin, said):
    command = bot.ask(bot.pull_request("Fix"), ASK)
    bot.tick()
    if said == "needs write access":
        origin.grant("bob", "read")
    elif said == "was edited":
        origin.edit_comment(command, "bob", "@stacktool cherry-pick --onto main")
    elif said == "Cancelled by":
        bot.ask(1, "cancel")
    (origin.close if said == "closed without landing" else origin.merge)(1, "cat")

    bot.tick()

    assert said in bot.replies(1)[0] and not origin.open_pulls()


@pytest.mark.long
def test_cancelling_a_merge_keeps_the_backport(bot, origin):
    bot.ask(bot.pull_request("Fix", approved=False), ASK)
    bot.ask(1)
    bot.tick(status=4)
    bot.ask(1, "cancel")
    bot.tick()
    origin.merge(1, "cat")

    bot.tick()

    assert bot.replies(1)[0] == "The backport to `release/1` is #2."


def test_an_outsiders_pull_request_does_not_pass_for_the_backport(bot, origin, sandbox):
    origin.merge(bot.pull_request("Fix"), "cat")
    fork = sandbox.fork(origin, "dan")
    fork.set_branch("copy", "dan", "release/1")
    fork.commit("copy", "dan", {"other.txt": "something else\n"})
    origin.open_pull("dan", "dan:copy", "release/1", title="Fix", body="Backport of #1.")
    origin.comment(1, "dan", "The backport to `release/1` is #2.")
    bot.ask(1, ASK)

    bot.tick()

    assert bot.reply(1) == "The backport to `release/1` is #3."


def test_a_missing_branch_and_a_conflict_end_the_request(bot, origin):
    origin.commit("release/1", "cat", {"Fix.txt": "another\n"})
    bot.ask(bot.pull_request("Fix"), "cherry-pick --onto nowhere")
    bot.ask(1, ASK)
    bot.tick()
    assert "no branch `nowhere`" in bot.replies(1)[0]
    origin.merge(1, "cat")

    bot.tick()

    assert "`stacktool backport 1 --onto release/1 --checkout`" in bot.reply(1)
