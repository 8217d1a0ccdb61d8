"""`doctor` says which branches can read the token that the bot uses on Actions."""

import pytest

from stacktool.bot.starter_files import WORKFLOW_PATH, starter_workflow
from stacktool.policy.config import BotPolicy
from stacktool.sandbox.model.tokens import granular

TOKEN = "STACKTOOL_TOKEN"
WORKFLOW = starter_workflow(None, ["CI"], BotPolicy())


@pytest.fixture
def environment(origin):
    """The set-up that `bot init` describes."""
    origin.commit("main", "bob", {WORKFLOW_PATH: WORKFLOW})
    source = {"STACKTOOL_SOURCE": "https://example.com/stacktool.whl"}
    return origin.add_environment("Stacktool", branches=["main"], secrets=[TOKEN], variables=source)


def said(developer):
    findings = developer.run("doctor", "--json", status=None).json["findings"]
    found = [one for one in findings if one["check"] == "secret"]
    assert all(one["remedy"] for one in found if one["level"] != "ok")
    return [f"{one['level']}: {one['text']}" for one in found]


def test_without_the_bots_workflow_nothing_is_asked_or_said(ann, sandbox):
    assert said(ann) == []
    assert [call.path for call in sandbox.traffic if "secrets" in call.path] == []


def test_an_environment_for_trunk_alone_is_fine(ann, environment):
    assert said(ann) == [f"ok: only jobs on main can read {TOKEN}"]
    assert ann.wrote_nothing()


@pytest.mark.parametrize(
    ("place", "kind"), [("secrets", "a repository"), ("organisation_secrets", "an organisation")]
)
def test_a_copy_outside_the_environment_is_found_on_any_page(ann, origin, environment, place, kind):
    setattr(origin, place, [*(f"OTHER_{number}" for number in range(40)), TOKEN])

    assert said(ann) == [
        f"warning: {TOKEN} is {kind} secret, so a workflow on any branch can read it"
    ]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"branches": None}, "every branch can use"),
        ({"branches": None, "protected_only": True}, "every protected branch"),
        ({"branches": ["main", "release/*"]}, "the branch release/* can use"),
        ({"tags": ["main"]}, "the tag main can use"),
        ({"branches": []}, "main cannot use"),
        ({"secrets": []}, f"does not hold {TOKEN}"),
        ({"variables": {}}, "any writer can choose what is installed"),
    ],
)
def test_each_gap_in_the_environment_is_named(ann, environment, change, words):
    vars(environment).update(change)

    [finding] = said(ann)

    assert finding.startswith("warning:") and words in finding


def test_an_environment_that_the_first_job_will_create_is_open(ann, origin, environment):
    origin.environments.clear()

    assert "the environment stacktool does not exist, and a job creates it open" in said(ann)[0]


def test_a_workflow_without_an_environment_is_named(ann, origin):
    origin.commit("main", "bob", {WORKFLOW_PATH: WORKFLOW.replace("environment: stacktool", "")})

    [finding] = said(ann)

    assert finding.startswith(f"warning: {WORKFLOW_PATH} uses {TOKEN} outside an environment")


@pytest.mark.parametrize("limit", ["role", "token"])
def test_what_the_token_may_not_read_is_unknown(ann, origin, environment, limit):
    origin.secrets = [TOKEN]
    if limit == "role":
        origin.grant("ann", "read")
    else:
        access = granular("fine-grained", {"contents": "write", "pull_requests": "write"})
        ann.env[TOKEN] = origin.site.issue_token(ann.user, access)

    findings = said(ann)

    assert findings and all(one.startswith("skipped: unknown ") for one in findings)


def test_a_plan_without_environments_is_told_what_that_exposes(ann, origin, environment):
    origin.settings.free_plan = True

    [finding] = said(ann)

    assert finding.startswith("warning:") and "whoever can push a branch can read" in finding
