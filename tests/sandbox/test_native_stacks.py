import pytest

from tests.sandbox.contract import check_traffic


@pytest.fixture
def stacked(origin, chain, user):
    assert user.rest("GET", "R/stacks").status_code == 404
    origin.settings.native_stacks = True
    assert "must form a stack" in user.rest("POST", "R/stacks", {"pull_requests": [2, 1]}).text
    return user.rest("POST", "R/stacks", {"pull_requests": [1, 2]}).json()["number"]


def merge(user, number):
    path = f"R/pulls/{number}/merge-async"
    accepted = user.rest("PUT", path, {"merge_method": "squash"})
    assert accepted.status_code == 202
    assert user.rest("PUT", path, {}).status_code == 409
    path += f"/{accepted.json()['details']['uuid']}"
    assert user.rest("GET", path).json()["status"] == "pending"
    return user.rest("GET", path).json()


def test_a_stack_locks_bases_and_the_old_merge_until_it_is_dissolved(stacked, user):
    assert user.rest("PATCH", "R/pulls/2", {"base": "one"}).status_code == 422
    assert "asynchronous merge" in user.rest("PUT", "R/pulls/1/merge").text
    assert user.rest("POST", f"R/stacks/{stacked}/unstack").status_code == 204
    assert user.rest("PATCH", "R/pulls/2", {"base": "main"}).status_code == 200


def test_trunks_rules_hold_for_every_layer_and_all_land_or_none(sandbox, origin, stacked, user):
    origin.protect("main", approvals=1)
    origin.review(1, "bob")
    assert "approving review" in merge(user, 2)["details"]["message"]
    assert list(origin.files()) == ["README.md"]
    origin.review(2, "bob")
    assert merge(user, 2)["details"]["sha"] == origin.tip("main")
    titles = [origin.objects.commit(sha).title for sha in origin.history.log(origin.tip("main"))]
    assert titles == ["Add two (#2)", "Add one (#1)", "Initial commit"]
    check_traffic(sandbox.traffic)


def test_the_server_rebases_what_a_partial_merge_leaves(origin, chain, stacked, user):
    assert merge(user, 1)["status"] == "merged"
    assert (chain[1].base, chain[1].changed_paths) == ("main", ["two.txt"])
    assert origin.ref_log[-1].forced
    assert origin.accidents == []


def test_a_stack_goes_through_the_queue_whole(origin, chain, stacked, user):
    origin.add_ruleset("main", merge_queue="squash")
    user.rest("PUT", "R/pulls/2/merge-async", {"merge_action": "merge_queue"})
    origin.settle()
    assert [pull.state for pull in chain] == ["merged", "merged"]
    assert set(origin.files()) == {"README.md", "one.txt", "two.txt"}
