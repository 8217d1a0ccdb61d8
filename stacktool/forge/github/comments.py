"""Comments, which GitHub would happily post twice.

After a lost reply the comment is looked for before it is sent again. The viewer may have said the
same thing earlier, so only their last comment counts, and only if it is new to this client.
"""

from stacktool.forge.common import IssueComment, with_lf
from stacktool.forge.github.reader import Reader
from stacktool.forge.protocol import Comment


class Comments:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._newest_seen: dict[int, int] = {}

    def read(self, number: int) -> list[Comment]:
        api = self._reader.api
        first = api.call("GET", f"issues/{number}/comments?per_page=100")
        found = api.items(first, IssueComment, f"read the comments on #{number}")
        return [self._seen(number, comment.value()) for comment in found]

    def add(self, number: int, body: str) -> Comment:
        api, newest_before = self._reader.api, self._newest_seen.get(number, 0)
        tried = False

        def attempt() -> Comment:
            nonlocal tried
            last = self._last_of_viewer(number) if tried else None
            if last and last.id > newest_before and last.body.strip() == with_lf(body).strip():
                return last
            tried = True
            api.pacer.make_room(1)
            try:
                response = api.send("POST", f"issues/{number}/comments", {"body": body})
            finally:
                api.pacer.count_creations(1)
            posted = api.expect(response, IssueComment, f"comment on #{number}")
            return self._seen(number, posted.value())

        return api.pacer.retry(attempt)

    def _last_of_viewer(self, number: int) -> Comment | None:
        viewer = self._reader.identity.viewer.name
        own = [one for one in self.read(number) if one.author == viewer]
        return own[-1] if own else None

    def _seen(self, number: int, comment: Comment) -> Comment:
        self._newest_seen[number] = max(self._newest_seen.get(number, 0), comment.id)
        return comment
