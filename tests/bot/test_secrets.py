"""The bot pushes neither an outsider's work that no writer has named, nor what trunk has lost."""

import pytest

from tests.commands.sync.test_trunk_moves import stand_on_a_commit_to_be_purged

WORKFLOW = ".github/workflows/theirs.yml"


@pytest.mark.parametrize("command", ["merge", "merge -r", "rebase", "cherry-pick --onto release"])
@pytest.mark.parametrize("number", [1, 2], ids=["on theirs", "on the one above"])
def test_a_command_does_not_cover_what_a_fork_gets_later(
    bot, queue, sandbox, origin, clone, command, number
):
    origin.set_branch("release", "bob", origin.tip("main"))
    fork, ann = sandbox.fork(origin, "dan"), clone("ann")
    fork.commit("fix", "dan", {"fix.txt": "fix\n"}, "Fix")
    origin.open_pull("dan", "dan:fix", title="Fix")
    ann.run("checkout", 1)
    ann.commit("Mine")
    ann.run("submit", "--trust", 1)
    bot.approve(1, 2)
    bot.ask(number, command)
    sandbox.clock.advance(2)
    fork.commit("fix", "dan", {WORKFLOW: "on: push\n"})

    bot.drain()

    assert "#1" in bot.reply(number) or "once #2 has landed" in bot.reply(number)
    pushed = (update.new for update in origin.ref_log if update.branch and update.new)
    assert not any(WORKFLOW in origin.history.files(sha) for sha in pushed)


def test_rebase_does_not_carry_a_purged_commit_along(bot, origin, clone, layout):
    ann = clone("ann")
    clean = stand_on_a_commit_to_be_purged(ann, origin)
    ann.submit("A", "B")
    origin.set_branch("main", "bob", clean)
    origin.commit("main", "bob", {"other.txt": "other\n"})
    heads = [pull.head_sha for pull in origin.open_pulls()]
    bot.ask(2, "rebase")

    bot.drain()

    assert "cannot be moved" in bot.reply(2)
    assert [pull.head_sha for pull in origin.open_pulls()] == heads
