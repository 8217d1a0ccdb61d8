"""Two clones and the web do things in a random order, and every promise is checked at each step.

By default a few short histories, always the same. STACKTOOL_TEST_FAULTS=all runs many long ones,
and `--hypothesis-seed` picks others. A failure prints its story.
"""

import os

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.faults.history import History

IS_LONG = os.environ.get("STACKTOOL_TEST_FAULTS") == "all"


@pytest.fixture
def story():
    story = []
    yield story
    print("\n".join(story))  # noqa: T201


def test_a_history_with_every_kind_of_step(sandbox, clone, layout, story):
    """A few random ones would leave most kinds out."""
    history = History(sandbox, clone, story)
    history.begin(second="bob", lag=2, deletes=True)
    history.reorder(who=0, which=0, distance=2, submits=False)
    history.submit_into_an_outage(who=0, writes=2)
    history.edit_description(which=1)
    history.reword(who=0, which=0, submits=False)
    history.split(who=0, which=1, submits=True)
    history.suggest(which=0)
    history.amend(who=1, which=1, submits=True)
    history.pull(who=1, undoes=True, submits=False)
    history.pull(who=1, undoes=False, submits=True)
    history.lose_local_state(who=0)
    history.pull(who=0, undoes=False, submits=False)
    history.absorb(who=0, which=0, undoes=False, submits=True)
    history.undo_later(who=0, submits=False)
    history.move_trunk()
    history.rebase(who=0, submits=False)
    history.squash(who=0, which=2, submits=True)
    history.commit(who=0, submits=False)
    history.unlink(who=0, which=2, undoes=False, submits=True)
    history.abandon(who=0, which=0)
    history.look_and_tidy(who=0, command="prune")
    history.press_merge(which=0, method="squash", only_onto_trunk=True)
    history.look_and_tidy(who=1, command="status")
    history.land_into_an_outage(who=1, which=0, method="push", writes=0)
    history.sync(who=0, undoes=False, submits=False)
    history.amend_with_stacktool(who=0, which=0, undoes=False, submits=True)
    history.drop(who=1, which=0, submits=False)
    history.land(who=1, which=0, method="merge")
    history.teardown()
    history.descriptions_keep_their_edits_and_nothing_lands_twice()


def test_every_promise_holds_in_any_history(sandbox, clone, layout, story, request):
    @seed(request.config.getoption("hypothesis_seed") or layout)
    def history():
        return History(sandbox, clone, story)

    options = settings(
        max_examples=40 if IS_LONG else 2,
        stateful_step_count=30 if IS_LONG else 8,
        # A history takes seconds, and shrinking one would take hundreds of them.
        phases=[Phase.generate],
        deadline=None,
        database=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(history, settings=options)
