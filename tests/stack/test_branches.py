"""Each kind of pull request says where its branches are, and whether it may be pushed to."""

import pytest

from stacktool.stack.branches import BranchUse, branches_of
from stacktool.stack.pulls import PullRequest
from stacktool.values import replace

IN_SLOT = PullRequest(7, "id", "url", "open", "A", "", "ann", "main", "gh/ann/1/head", "shown")
ORDINARY = replace(IN_SLOT, head="fix")
IMPORTED = replace(ORDINARY, imported_under="gh")
FORKS_SLOT, FORKS_BRANCH = (replace(pull, fork="ann/app") for pull in (IN_SLOT, ORDINARY))


@pytest.mark.parametrize(
    ("pull", "head", "orig", "parked"),
    [
        (IN_SLOT, "gh/ann/1/head", "gh/ann/1/orig", "gh/ann/1/parked"),
        (IMPORTED, "fix", "gh/_pull/7/orig", "gh/_pull/7/parked"),
        (ORDINARY, "fix", None, "gh/_pull/7/parked"),
        (FORKS_SLOT, None, None, "gh/_pull/7/parked"),
        (FORKS_BRANCH, None, None, "gh/_pull/7/parked"),
    ],
)
def test_where_the_branches_are(pull, head, orig, parked):
    branches = branches_of(pull)

    assert (branches.head_here, branches.orig) == (head, orig)
    assert branches.slot_or_spare("gh").parked == parked
    assert branches.tip({pull.head: "pushed"}) == ("pushed" if head else "shown")


@pytest.mark.parametrize("pull", [IMPORTED, ORDINARY, FORKS_SLOT, FORKS_BRANCH])
def test_cleaning_up_never_deletes_a_head_that_is_not_in_a_slot_here(pull):
    assert pull.head not in branches_of(pull).slot_or_spare("gh").branches


@pytest.mark.parametrize(
    ("pull", "why"),
    [
        (IN_SLOT, None),
        (IMPORTED, None),
        (ORDINARY, "fix is protected"),
        (FORKS_SLOT, "ann/app does not allow edits by maintainers"),
        (FORKS_BRANCH, "ann/app does not allow edits by maintainers"),
    ],
)
def test_whether_the_bot_may_push_where_a_rule_only_forbids_deletion(pull, why):
    use = BranchUse(is_protected=True)

    assert branches_of(pull).why_not_pushable(use, stack=[pull], people=[], by_bot=True) == why
