"""A revert is spared an approval and a freeze only if it does nothing but go back."""

import pytest

from tools.harness.bot import POLICY


def freeze(origin):
    origin.open_issue("cat", "Incident", labels=["merge freeze"])


def revert(bot, number, reason="It loses data", who="ann"):
    bot.ask(number, f'revert -m "{reason}"', who)
    bot.settle()


@pytest.mark.parametrize("queue", ["direct", "batch"])
def test_the_exact_inverse_lands_unapproved_in_a_freeze(bot, origin, queue):
    bot.switch_on(queue)
    number = bot.land("Feature")
    freeze(origin)

    revert(bot, number)

    assert "Feature.txt" not in origin.files("main")


@pytest.mark.parametrize("is_frozen", [True, False])
def test_reverting_a_revert_does_not_land_a_feature_unapproved(bot, origin, is_frozen):
    bot.switch_on()
    revert(bot, bot.land("Feature"), who="cat")
    if is_frozen:
        freeze(origin)

    revert(bot, 2, "Works for me")

    assert "Feature.txt" not in origin.files("main")
    assert "#2 is itself a revert" in bot.reply(2)


def test_a_revert_is_known_by_its_patch_whatever_it_is_called(bot, origin):
    bot.land("Feature")
    number = bot.land("Tidy", {"Feature.txt": None})

    revert(bot, number)

    assert "Feature.txt" not in origin.files("main")


@pytest.mark.parametrize("path", [POLICY, ".github/CODEOWNERS"])
def test_reverting_a_change_of_the_rules_needs_an_approval(bot, origin, path):
    text = origin.files("main").get(path, "") + "# Stricter\n"
    number = bot.land("Rule", {path: text})

    revert(bot, number)

    assert origin.files("main")[path] == text
    assert f"changes the rules in {path}" in bot.reply(number)
    bot.approve(number + 1)
    bot.drain()
    assert origin.files("main").get(path) != text


def test_the_reason_for_a_revert_closes_nothing(bot, origin):
    other = bot.pull_request("Other", approved=False)

    revert(bot, bot.land("Feature"), f"Fixes #{other}")

    assert "Feature.txt" not in origin.files("main")
    assert origin.pulls[other].state == "open"


def test_the_revert_command_obeys_a_freeze_when_it_reverts_a_revert(bot, ann, origin):
    bot.configure(bot='freeze_label = "merge freeze"')
    ann.rebase()
    ann.submit("A")
    ann.run("land")
    ann.run("revert", 1, "-m", "Broken", "--land")
    freeze(origin)

    run = ann.run("revert", 2, "-m", "Works for me", "--land", status=4)

    assert "a.txt" not in origin.files("main")
    assert "#2 is itself a revert" in run.stderr
