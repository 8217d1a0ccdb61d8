"""A tick comes some time after a command, which covers only what the page showed then."""

HEAD, BASE = "gh/ann/1/head", "gh/ann/1/base"


def test_a_record_cannot_pass_off_what_the_base_hid(bot, origin):
    record = f"Update\n\nStack-Head: {HEAD}\nStack-Base: {{}}\nStack-Trunk: main"
    trunk = origin.tip("main")
    origin.commit(BASE, "ann", {"hidden": "x\n"})
    origin.commit(HEAD, "ann", {"a.txt": "A\n"}, record.format(trunk), start=BASE)
    origin.open_pull("ann", HEAD, BASE)
    bot.approve(1)
    bot.ask(1)
    assert "hidden" not in origin.diff(1)
    clean = origin.commit(BASE, "ann", {"hidden": None})
    origin.update_branch(1, "ann")
    origin.commit(HEAD, "ann", {"hidden": "x\n"}, record.format(clean))

    bot.tick()

    assert "#1 changed after the command" in bot.reply(1)
    assert bot.landed() == []


def test_a_retarget_before_the_first_tick_is_not_followed(bot, origin):
    origin.set_branch("release", "cat", "main")
    bot.pull_request("A", base="release")
    bot.pull_request("Unasked")
    bot.pull_request("B")
    bot.ask(1)
    bot.ask(3)
    origin.edit(1, "ann", base="main")
    origin.edit(3, "ann", base="unasked")
    origin.update_branch(3, "ann", "rebase")

    bot.tick()

    assert all(f"#{n} was moved to another branch or stack" in bot.reply(n) for n in (1, 3))
    assert bot.landed() == []


def test_a_push_in_the_commands_second_needs_its_author_or_an_approval(bot, sandbox, origin):
    bot.configure("approvals = 0")
    for title in "ABC":
        bot.pull_request(title)
    sandbox.clock.advance(2)
    for number, who in ((1, "bob"), (2, "bob"), (3, "ann")):
        branch = origin.pulls[number].head
        origin.commit(branch, "ann", {f"{branch}.more": "more\n"})
        origin.comment(number, who, "@stacktool merge").created_at = origin.ref_log[-1].time
    bot.approve(2)

    bot.tick()

    assert "#1 changed after the command" in bot.reply(1)
    assert bot.landed() == ["B (#2)", "C (#3)"]


def test_ignoring_does_not_excuse_what_was_still_running(bot, origin):
    head = origin.pulls[bot.pull_request("A")].head_sha
    origin.report_check(head, "test", None)
    bot.ask(1, "merge -i")
    origin.report_check(head, "test", "failure")

    bot.tick()

    assert "The check `test` failed." in bot.reply(1)
    assert bot.landed() == []


def test_a_forged_state_cannot_excuse_a_check(bot, origin):
    head = origin.pulls[bot.pull_request("A")].head_sha
    origin.report_check(head, "test", None)
    bot.ask(1, "merge -i")
    bot.tick(status=4)
    origin.report_check(head, "test", "failure")
    state = bot.state
    state["requests"][0]["waived"] = [[1, "test"]]
    bot.write_state(state)

    bot.tick()

    assert "`test` had not failed on #1" in bot.reply(1)
    assert bot.landed() == []
