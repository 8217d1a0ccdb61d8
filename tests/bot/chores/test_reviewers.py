def test_trunks_owners_are_asked_once_and_never_for_a_draft(robot, origin, three, sandbox):
    sandbox.add_team("acme/kernels", ["cat"])
    origin.grant("acme/kernels", "write")
    three()
    origin.edit(3, "ann", draft=True)
    # The stack's branches lack this file, so the forge itself asks nobody above the bottom.
    owners = f"""
        *        @ann @bob @stranger
        /quant/  @acme/kernels @BOB {sandbox.add_user("bob").email}
        /docs/   @cat
    """
    robot.configure("[bot]\nreviewers = true", {".github/CODEOWNERS": owners})

    assert robot.tick() == [
        "#1 reviewers: ask bob",
        "#2 reviewers: ask BOB",
        "#2 reviewers: ask acme/kernels",
    ]
    assert origin.pulls[2].requested_reviewers == ["bob", "acme/kernels"]
    robot.check_rests()

    origin.review(1, "bob", "COMMENTED", "Why?")
    origin.review(2, "cat")
    origin.edit(3, "ann", draft=False)
    origin.delete_branch("stacktool/state", "cat")
    assert robot.tick() == ["#3 reviewers: ask cat"]


def test_an_unknown_team_is_reported_once_and_the_others_are_asked(robot, origin, three):
    three()
    robot.configure("[bot]\nreviewers = true", {"CODEOWNERS": "/quant/ @acme/nobody @bob\n"})
    assert "cannot ask acme/nobody to review #2" in robot.run().output
    assert origin.pulls[2].requested_reviewers == ["bob"]
    origin.comment(2, "bob", "Soon.")
    assert robot.tick() == []
