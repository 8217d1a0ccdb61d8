"""The machine that the bot runs on, and the repository that it finds."""


def test_the_bot_says_that_a_branch_named_stacktool_is_in_its_way(bot, origin):
    origin.commit("stacktool", "ann", {"notes.txt": "Set up the bot\n"}, "Set up the bot")
    bot.ask(bot.pull_request("A"))

    assert "branch stacktool is in the way" in bot.tick(status=3).output


def test_the_bot_commits_under_its_accounts_address(bot, sandbox):
    bot.git("config", "--global", "safe.bareRepository", "explicit")
    bot.ask(bot.pull_request("A", approved=False))

    bot.tick(status=4)

    address = bot.remote_git("log", "-1", "--format=%ce", "stacktool/state").strip()
    assert address == f"{sandbox.add_user('mergebot').id}+mergebot@users.noreply.127.0.0.1"
