"""Every command but `merge`."""


def test_anyone_gets_help_and_status_and_only_writers_the_rest(bot, origin):
    origin.grant("dan", "read")
    bot.pull_request("A", approved=False)
    for command in ("help", "status", "merge", "merg"):
        bot.ask(1, command, who="dan")
    origin.comment(origin.open_issue("bob", "Not a pull request").number, "bob", "@stacktool help")

    bot.tick()

    usage, status, refusal, typo = bot.replies(1)
    assert "* `@stacktool cherry-pick --onto BRANCH` Open a backport" in usage
    assert "* #1 A: It needs 1 approval and has none." in status
    assert "Merge stopped: it needs write access, which dan lacks" in refusal
    assert "Did you mean `merge`?" in typo
    assert "`@stacktool cancel`" in typo
    bot.tick()
    assert bot.wrote_nothing()


def test_label_adds_only_labels_that_exist(bot, origin):
    origin.add_labels("bug", "release notes: none")
    bot.ask(bot.pull_request("A"), 'label bug "release notes: none"')
    bot.ask(1, "label bgu")

    bot.tick()

    assert origin.pulls[1].labels == ["bug", "release notes: none"]
    assert "no label `bgu`" in bot.reply(1)


def test_cancel_on_any_change_withdraws_the_request_and_its_trial(bot, clone, origin):
    bot.use_batches()
    clone("ann").submit("A", "B")
    bot.approve(1, 2)
    bot.ask(2)
    bot.tick(status=4)
    assert bot.trials()

    bot.ask(1, "cancel", who="ann")
    bot.tick()

    assert bot.reply(2) == "Cancelled by ann on #1."
    assert (bot.landed(), bot.trials()) == ([], [])


def test_rebase_goes_forward_to_trunk_or_to_a_branch_that_trails_it(bot, ann, origin):
    ann.submit("A", "B")
    green = origin.commit("main", "cat", {"green.txt": "1\n"})
    origin.set_branch("viable", "cat", green)
    newest = origin.commit("main", "cat", {"newest.txt": "2\n"})

    bot.ask(1, "rebase -b viable")
    bot.tick()
    assert bot.reply(1).startswith("Rebased #1 and #2 onto `viable`.")
    assert bot.remote_git("rev-parse", "gh/ann/2/orig~2") == green
    assert origin.pulls[1].base == "main"

    for command in ("rebase", "rebase -b viable", "rebase -b gh/ann/2/head", "rebase -b nowhere"):
        bot.ask(2, command)
    bot.tick()
    assert bot.remote_git("rev-parse", "gh/ann/2/orig~2") == newest
    _, backwards, astray, absent = bot.replies(2)
    assert "newer than `viable`" in backwards
    assert "has commits that main lacks" in astray
    assert "no branch `nowhere`" in absent


def test_closing_a_revert_ends_its_request(bot, origin):
    bot.configure("approvals = 1")
    origin.merge(bot.pull_request("A"), "cat")
    bot.ask(1, "revert -m 'ask @everyone'")
    bot.tick(status=4)
    assert "#2: It needs 1 approval" in bot.reply(1)
    assert "@everyone" not in origin.pulls[2].body

    origin.close(2, "ann")
    bot.tick()

    assert "#2: It is closed." in bot.reply(1)
    assert len(origin.pulls) == 2


def test_cancel_takes_it_out_of_githubs_own_queue(bot, sandbox, origin):
    origin.add_ruleset("main", pull_request=True, merge_queue="squash")
    origin.settings.queue_paused = True
    bot.ask(bot.pull_request("A"))
    bot.tick(status=4)
    assert "is in the merge queue" in bot.reply(1)
    bot.ask(1, "cancel")

    bot.tick()
    origin.settings.queue_paused = False
    origin.settle()

    assert "Cancelled" in bot.reply(1)
    assert bot.landed() == []


def test_two_backport_targets_are_refused(ann, origin, bot):
    for branch in ("release-1", "release-2"):
        origin.set_branch(branch, "bob", "main")
    ann.submit("Hotfix")
    ann.run("land")
    origin.comment(1, "ann", "@stacktool cherry-pick --onto release-1 --onto release-2")

    bot.tick()

    assert "--onto is given twice" in bot.reply(1)
    assert not origin.open_pulls()
