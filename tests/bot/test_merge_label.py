"""The policy's `merge_label`, which is held to all that a `merge` comment is."""

import pytest

from stacktool.sandbox.http.faults import Fault


@pytest.fixture(autouse=True)
def with_label(bot):
    bot.configure(bot='merge_label = "Ship it"')


def label(bot, number, who="bob"):
    """The server's record counts whole seconds, so the label gets one to itself."""
    bot.sandbox.clock.advance(1)
    bot.origin.label(number, who, "ship it")
    bot.sandbox.clock.advance(2)


def test_the_label_lands_the_stack_below_it(bot, ann, origin):
    ann.rebase()
    ann.submit("A", "B", "C")
    bot.approve(1, 2, 3)
    label(bot, 2)

    assert "Would take up the merge label" in bot.tick("--dry-run").stdout
    bot.tick()

    assert bot.landed() == ["A (#1)", "B (#2)"]
    assert bot.reply(2).startswith("Merged into main.")
    assert "Nothing to do" in bot.tick().stdout


def test_a_push_after_the_label_ends_it_and_putting_it_on_again_is_a_new_command(bot, origin):
    label(bot, bot.pull_request("A"))
    origin.commit("a", "ann", {"A.txt": "other\n"})

    bot.tick()
    assert "#1 changed after the command" in bot.reply(1)
    assert (bot.landed(), origin.pulls[1].labels) == ([], [])

    label(bot, 1)
    bot.tick()
    assert bot.landed() == ["A (#1)"]


def test_it_takes_write_access_when_it_is_put_on_and_again_when_it_lands(bot, origin):
    origin.grant("eve", "triage")
    label(bot, bot.pull_request("A"), who="eve")
    label(bot, bot.pull_request("B", approved=False))
    bot.tick(status=4)
    origin.grant("bob", "read")
    bot.approve(2)

    bot.tick()

    assert "write access, which eve lacks" in bot.reply(1)
    assert "write access, which bob lacks" in bot.reply(2)
    assert (bot.landed(), origin.pulls[1].labels, origin.pulls[2].labels) == ([], [], [])


def test_nobody_gets_the_bot_to_put_it_on_for_them(bot, origin):
    bot.configure(bot='merge_label = "ship it"\ntitle_labels = {"ship it" = ["^Urgent"]}')
    bot.pull_request("Urgent")
    bot.ask(bot.pull_request("B"), 'label "Ship It"')

    bot.tick()
    bot.tick()

    assert "own account put the merge label on" in bot.reply(1)
    assert "does not put the merge label on for anyone" in bot.reply(2)
    assert (bot.landed(), origin.pulls[1].labels) == ([], [])


def test_taking_it_off_cancels_even_as_the_batch_passes(bot, origin, sandbox):
    bot.use_batches('merge_label = "ship it"', pending=True)
    label(bot, bot.pull_request("A"))
    bot.tick(status=4)
    assert bot.trials()
    origin.finish_runs()
    # The tick reads the timeline to take in, to gate, and last just before trunk moves.
    last_check = sandbox.trap(
        lambda call: origin.unlabel(1, "cat", "ship it"),
        match=lambda call: "LabeledEvent" in call.document,
        skip=2,
    )

    bot.tick()

    assert last_check.sprung
    assert bot.reply(1).startswith("Cancelled, since the merge label was taken off.")
    assert (bot.landed(), bot.trials()) == ([], [])


def test_an_ejection_takes_it_off_and_is_not_repeated_while_that_fails(bot, origin, sandbox):
    bot.use_batches('merge_label = "ship it"')
    label(bot, bot.pull_request("A", {"bug": "x\n"}))
    refusal = Fault(403, {"message": "Resource not accessible by personal access token"})
    trap = sandbox.trap(refusal, match=lambda call: "/labels/" in call.path, times=100)
    bot.drain()
    assert "fails on top of main" in bot.reply(1)
    assert origin.pulls[1].labels == ["ship it"]

    trap.times = 0
    bot.tick()

    assert (origin.pulls[1].labels, len(bot.replies(1)), bot.trials()) == ([], 1, [])


def test_land_cancel_withdraws_it_and_an_earlier_cancel_does_not(bot, clone, origin):
    bot.ask(bot.pull_request("A", approved=False), "cancel")
    label(bot, 1)
    bot.tick(status=4)

    clone("bob").run("land", 1, "--cancel")
    bot.approve(1)
    bot.tick()

    assert "Cancelled by bob on #1." in " ".join(bot.replies(1))
    assert (bot.landed(), origin.pulls[1].labels) == ([], [])
