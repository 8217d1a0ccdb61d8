"""The head of a pull request is pushed to only if it is a topic branch, open to the asker."""

import pytest


def move_trunk(origin):
    origin.commit("main", "cat", {"news.txt": "x\n"}, "News")


def refused(bot, number, branch, command="rebase", who="ann"):
    """The bot's reply to a command that must leave the branch where it is."""
    tip = bot.origin.tip(branch)
    bot.ask(number, command, who)
    bot.settle()
    assert bot.origin.tip(branch) == tip
    return bot.reply(number)


@pytest.mark.parametrize("command", ["rebase", "merge -r"])
@pytest.mark.parametrize("rules", ["add_ruleset", "protect", None])
def test_a_rebase_never_pushes_to_trunk(bot, origin, rules, command):
    bot.switch_on("batch")
    origin.commit("feature", "ann", {"wip.txt": "never reviewed\n"}, "WIP")
    move_trunk(origin)
    if rules:
        getattr(origin, rules)("main", approvals=1, bypass=["mergebot"])
    pull = origin.open_pull("ann", "main", base="feature", title="Bring feature up to date")

    reply = refused(bot, pull.number, "main", command)

    assert "wip.txt" not in origin.files("main")
    assert command != "rebase" or "main is the default branch" in reply


@pytest.mark.parametrize("rules", ["add_ruleset", "protect"])
def test_a_protected_release_branch_is_not_rebased(bot, origin, rules):
    origin.commit("release", "cat", {"version.txt": "1\n"}, "Release")
    getattr(origin, rules)("release", approvals=1, bypass=["mergebot"])
    move_trunk(origin)
    pull = origin.open_pull("ann", "release", title="Merge the release back")

    assert "release is protected" in refused(bot, pull.number, "release")


def test_an_unprotected_branch_that_takes_pull_requests_is_not_rebased(bot, origin):
    origin.commit("release", "cat", {"version.txt": "1\n"}, "Release")
    origin.commit("hotfix", "ann", {"fix.txt": "1\n"}, "Hotfix", start="release")
    origin.merge(origin.open_pull("ann", "hotfix", "release").number, "cat")
    move_trunk(origin)
    pull = origin.open_pull("ann", "release", title="Merge the release back")

    assert "as into a trunk" in refused(bot, pull.number, "release")


def test_the_head_of_two_pull_requests_is_not_rebased(bot, origin):
    origin.set_branch("release", "cat", "main")
    number = bot.pull_request("Fix")
    twin = origin.open_pull("bob", "fix", "release")
    move_trunk(origin)

    assert f"also the head of #{twin.number}" in refused(bot, number, "fix")


def test_a_change_whose_branches_are_closed_to_the_asker_is_rebased_only_for_its_owner(
    bot, ann, origin
):
    ann.submit("A")
    origin.add_ruleset("gh/ann/**/*", pushers=["ann"], bypass=["ann", "mergebot"])
    move_trunk(origin)

    assert "belongs to ann" in refused(bot, 1, "gh/ann/1/head", who="bob")

    bot.ask(1, "rebase", "ann")
    bot.drain()
    assert "news.txt" in origin.files("gh/ann/1/head")


def test_a_topic_branch_is_rebased(bot, origin):
    number = bot.pull_request("Fix")
    move_trunk(origin)

    bot.ask(number, "rebase", "ann")
    bot.drain()

    assert "news.txt" in origin.files("fix")


def test_landing_does_not_bring_a_protected_head_up_to_date(ann, origin):
    origin.add_workflow("test")
    origin.commit("release", "cat", {"version.txt": "1\n"}, "Release")
    pull = origin.open_pull("bob", "release", title="Merge the release back")
    origin.add_ruleset("release", approvals=1, bypass=["ann"])
    move_trunk(origin)
    origin.add_ruleset("main", checks=["test"], strict=True)

    run = ann.run("land", pull.number, status=3)

    assert "release is protected" in run.stderr
    assert ann.wrote_nothing()
