import pytest

from stacktool.policy.dependencies import depends_on, near_misses


@pytest.mark.parametrize(
    "body",
    ["Depends-On #1", "Depends on #1", "DependsOn: #1", "Depends-On:\n- #1", "- Blocked by #1"],
)
def test_a_near_miss_gets_a_note(body):
    assert depends_on(body, "acme/app", lambda url: None) == ()
    [note] = near_misses(body)
    assert "`Depends-On: #1`" in note


@pytest.mark.parametrize(
    "body",
    [
        "Depends-On: #1",
        "Depends on #1\n\nDepends-On: #1",
        "Depends on the weather",
        "```\nDepends on #1\n```",
        "<!-- Depends on #1 -->",
    ],
)
def test_other_lines_get_none(body):
    assert near_misses(body) == ()


def test_an_example_ends_where_its_own_fence_does():
    body = "````\n```\nDepends-On: #1\n````\nUse `<!--`.\n\nDepends-On: #2"

    assert depends_on(body, "acme/app", lambda url: None) == (2,)
