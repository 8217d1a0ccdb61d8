"""Two clones and the web do things in a random order, and every promise is checked at each step.

By default a few short histories, always the same. STACKTOOL_TEST_FAULTS=all runs many long ones,
and `--hypothesis-seed` picks others. STACKTOOL_TEST_SEEDS=1-20 makes a test of each seed, so that
one fault does not hide the next. A failure prints its story.
"""

import itertools
import os

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.faults.guarded import Guarded
from tests.faults.history import History
from tests.faults.late_ci import LateCi
from tests.faults.lived_in import LivedIn
from tests.faults.many_stacks import ManyStacks
from tests.faults.releases import Releases

IS_LONG = os.environ.get("STACKTOOL_TEST_FAULTS") == "all"
SEEDS = [int(end) for end in os.environ.get("STACKTOOL_TEST_SEEDS", "").split("-") if end]


@pytest.fixture
def story():
    story = []
    yield story
    print("\n".join(story))  # noqa: T201


def test_a_history_with_every_kind_of_step(sandbox, clone, layout, story):
    """A few random ones would leave most kinds out."""
    history = History(sandbox, clone, story)
    history.begin(second="bob", lag=2, deletes=True)
    history.reorder(who=0, which=0, distance=2, then="rest")
    history.submit_into_an_outage(who=0, writes=2)
    history.edit_description(which=1)
    history.reword(who=0, which=0, then="rest")
    history.split(who=0, which=1, then="submit")
    history.suggest(which=0)
    history.amend(who=1, which=1, then="submit")
    history.pull(who=1, undoes=True, then="rest")
    history.pull(who=1, undoes=False, then="submit")
    history.lose_local_state(who=0)
    history.pull(who=0, undoes=False, then="rest")
    history.absorb(who=0, which=0, undoes=False, then="submit")
    history.undo_later(who=0, then="rest")
    history.move_trunk()
    history.rebase(who=0, then="rest")
    history.squash(who=0, which=2, then="submit")
    history.commit(who=0, then="rest")
    history.unlink(who=0, which=2, undoes=False, then="submit")
    history.abandon(who=0, which=0)
    history.look_and_tidy(who=0, command="prune")
    history.press_merge(which=0, method="squash", only_onto_trunk=True)
    history.look_and_tidy(who=1, command="status")
    history.land_into_an_outage(who=1, which=0, method="push", writes=0)
    history.sync(who=0, undoes=False, then="rest")
    history.amend_with_stacktool(who=0, which=0, undoes=False, then="submit")
    history.drop(who=1, which=0, then="rest")
    history.land(who=1, which=0, method="merge")
    history.teardown()
    history.descriptions_keep_their_edits_and_nothing_lands_twice()


def test_a_history_with_landings_out_of_turn_and_in_the_background(sandbox, clone, layout, story):
    history = History(sandbox, clone, story)
    history.begin(second="bob", lag=1, deletes=True)
    history.leave_a_landing_to_a_process(who=0, which=2)
    history.suggest(which=0)
    history.let_a_process_work(who=0, cancels=False)
    history.land_out_of_turn(who=1, which=1, method="push")
    history.leave_a_landing_to_a_process(who=1, which=1)
    history.let_a_process_work(who=1, cancels=True)
    assert len(history.origin.open_pulls()) == 2
    history.leave_a_landing_to_a_process(who=1, which=0)
    history.let_a_process_work(who=1, cancels=False)
    assert len(history.origin.open_pulls()) == 1
    history.teardown()


def test_a_history_with_every_kind_of_neighbour(sandbox, clone, layout, story):
    history = LivedIn(sandbox, clone, story)
    history.begin(second="bob", lag=1, deletes=True)
    history.open_an_ordinary_pull_request(which=6)
    history.tick_a_box(which=0)
    history.land_on_develop(who=1, method="merge", names_base=False)
    history.land_on_develop(who=1, method="push", names_base=True)
    history.land_an_ordinary_pull_request(who=0, which=1, method="merge", names_base=False)
    history.take_lines_back(who=0, which=0, piece=0, command="amend", then="advice")
    history.purge(which=0, who=0, then="bot")
    history.follow_advice(who=0, lands=False)
    history.rename_trunk(who=0, then="advice")
    history.merge_an_ordinary_pull_request(which=0)
    history.ask_the_bot(which=0, only_stacks=True)
    history.follow_advice(who=0, lands=True)
    history.revert(who=1, which=0)
    history.teardown()
    history.descriptions_keep_their_edits_and_nothing_lands_twice()
    history.an_untouched_template_never_lands()


def test_a_history_with_forks_and_imports(sandbox, clone, layout, story):
    history = ManyStacks(sandbox, clone, story)
    history.begin(second="ann", lag=1, deletes=True)
    history.fork(who=0, which=0, then="submit")
    history.amend(who=0, which=0, then="submit")
    history.switch(who=0, which=0, then="advice")
    history.import_branches(who=0, count=3, undoes=False, then="submit")
    history.suggest(which=5)
    history.reshape(
        who=0, which=0, edit="move --top", update_refs=True, undoes=False, then="advice"
    )
    history.fork(who=0, which=0, then="submit")
    history.commit(who=0, then="submit")
    history.move_to_a_branch(who=0, which=2, to=0, undoes=False, then="advice")
    history.reshape(who=0, which=1, edit="fold", update_refs=False, undoes=False, then="submit")
    history.land(who=1, which=0, method="merge")
    history.sync_all(who=0, then="advice")
    history.ask_the_bot(which=4, only_stacks=True)
    history.teardown()
    history.descriptions_keep_their_edits_and_nothing_lands_twice()


def test_a_history_with_releases_and_rewritten_imports(sandbox, clone, layout, story):
    history = Releases(sandbox, clone, story)
    history.begin(is_fresh=False)
    history.write_a_fix(which=0, cut="from the local branch", steps=["land", "advice"])
    history.cut_a_release(is_fresh=True)
    history.backport(which=0, onto=[0, 2], lands=True)
    history.backport_by_hand(which=1, cut="--no-track", stays=False, steps=[])
    history.sync_a_trunk(which=2, command="sync")
    history.import_a_stack(which=1, rewrite="cut back", fate="squash", lands=True)
    history.a_trunk_has_only_what_was_made_for_it()
    history.nothing_lands_in_the_branch_of_a_merged_pull_request()
    history.a_local_branch_stays_on_its_trunk_and_keeps_its_unlanded_work()
    assert not history.origin.open_pulls()


@pytest.mark.parametrize("number", range(SEEDS[0], SEEDS[-1] + 1) if SEEDS else [None])
@pytest.mark.parametrize("machine", [ManyStacks, Guarded, LateCi, Releases])
def test_every_promise_holds_in_any_history(
    sandbox, clone, layout, story, request, machine, number
):
    numbers = itertools.count(1)

    @seed(f"{layout} {number}" if SEEDS else request.config.getoption("hypothesis_seed") or layout)
    def history():
        story[:] = [f"history {next(numbers)}"]
        return machine(sandbox, clone, story)

    options = settings(
        max_examples=40 if IS_LONG else 4 if SEEDS else 2,
        stateful_step_count=30 if IS_LONG else 15 if SEEDS else 8,
        # A history takes seconds, and shrinking one would take hundreds of them.
        phases=[Phase.generate],
        deadline=None,
        database=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(history, settings=options)
