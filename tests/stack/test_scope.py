"""No write leaves that the command's plan has not admitted."""

import pytest

from stacktool.forge.protocol import DirectMerge, NewPull, PullEdit, Query
from stacktool.progress import Silent
from stacktool.stack.scope import OutOfScope, Update
from stacktool.workspace.context import open_context

WRITES = {
    "edit": lambda context, pull: context.forge.edit_pulls([PullEdit(pull, title="Mine")]),
    "close": lambda context, pull: context.forge.close_pull(pull),
    "comment": lambda context, pull: context.forge.add_comment(pull.number, "Hello"),
    "label": lambda context, pull: context.forge.add_labels(pull.number, ["bug"]),
    "ask": lambda context, pull: context.forge.request_reviews(pull, ["cat"]),
    "open": lambda context, pull: context.forge.create_pulls([NewPull(pull.head, "main", "B", "")]),
    "merge": lambda context, pull: context.forge.merge_pull(
        pull, head=pull.head_sha, how=DirectMerge("squash", "B", "")
    ),
    "push": lambda context, pull: context.transport.push([Update(pull.head, pull.head_sha, None)]),
}


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_a_write_goes_out_only_once_its_pull_request_is_admitted(ann, origin, monkeypatch, write):
    for name in ("mine", "theirs"):
        origin.commit(name, "bob", {name: name})
        origin.open_pull("bob", name)
    monkeypatch.setenv("STACKTOOL_TOKEN", ann.user.token)
    with open_context(ann.path, Silent(), lock=True) as context:
        mine, theirs = context.forge.read(Query(pulls=frozenset({1, 2}))).pulls.values()
        context.admit([mine], "main")
        ann.sandbox.traffic.clear()

        with pytest.raises(OutOfScope):
            write(context, theirs)
        assert ann.wrote_nothing()

        context.admit([theirs])
        write(context, theirs)
        assert not ann.wrote_nothing()


def test_only_the_bot_writes_through_the_bots_parts(ann, origin, monkeypatch):
    origin.commit("theirs", "bob", {"a": "a"})
    origin.open_pull("bob", "theirs")
    origin.comment(1, "bob", "Hello")
    monkeypatch.setenv("STACKTOOL_TOKEN", ann.user.token)
    with open_context(ann.path, Silent(), lock=True) as context:
        ann.sandbox.traffic.clear()
        [comment] = context.forge.bot.conversation(1)

        with pytest.raises(OutOfScope):
            context.forge.bot.delete_comment(comment.id)
        with pytest.raises(OutOfScope):
            context.forge.chores.remove_label(1, "bug")
        assert ann.wrote_nothing()
