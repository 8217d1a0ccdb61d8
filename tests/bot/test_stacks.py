"""Stacks that do not live in plain branches of the repository: in a fork, and GitHub's own."""


def test_a_stack_from_a_fork_lands(bot, queue, sandbox, origin, clone):
    origin.grant("dan", "read")
    dan = clone("dan")
    dan.git("remote", "add", "fork", sandbox.fork(origin, "dan").clone_url)
    dan.git("config", "stacktool.pushRemote", "fork")
    dan.commit("A")
    dan.commit("B", {"a.txt": "rewritten\n"})
    dan.submit("C")
    bot.approve(1, 2, 3)
    bot.ask(3)

    bot.drain()

    assert bot.landed() == ["A (#1)", "B (#2)", "C (#3)"], bot.reply(3)
    assert dan.trunk_tree() == dan.tree()
    assert {pull.state for pull in origin.pulls.values()} == {"merged"}


def test_a_native_stack_lands_directly_and_is_refused_by_the_batch(bot, queue, origin, clone):
    origin.settings.native_stacks = True
    ann = clone("ann")
    ann.stack(*"ABC")
    ann.run("submit", "--native")
    bot.approve(1, 2, 3)
    bot.ask(3)

    bot.drain()

    if queue == "batch":
        assert "native stack" in bot.reply(3)
        assert bot.landed() == []
    else:
        assert bot.landed() == ["A (#1)", "B (#2)", "C (#3)"], bot.reply(3)
        assert {pull.state for pull in origin.pulls.values()} == {"merged"}
