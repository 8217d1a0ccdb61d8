"""What failed check runs say about themselves. It is too heavy to read with every stack."""

from collections.abc import Collection, Iterator

from stacktool.forge.github.documents import PAGE, Field
from stacktool.forge.github.nodes import Identified, Node, Page
from stacktool.forge.github.reader import Question, Reader
from stacktool.policy.triage import Evidence

_TEXT = f"""object(oid: $sha) {{ ... on Commit {{ statusCheckRollup {{
    contexts(first: 100, after: $after) {{ {PAGE} nodes {{ ... on CheckRun {{
        databaseId conclusion title summary
        annotations(first: 100) {{ {PAGE} nodes {{ path message annotationLevel }} }}
    }} }} }}
}} }} }}"""


class _Annotation(Node):
    path: str
    message: str
    annotation_level: str | None = None


class _Run(Identified):
    conclusion: str | None = None
    title: str | None = None
    summary: str | None = None
    annotations: Page[_Annotation] | None = None

    def value(self) -> Evidence | None:
        if not self.conclusion or self.annotations is None or self.annotations.cursor:
            return None
        errors = (one for one in self.annotations.items if one.annotation_level == "FAILURE")
        return Evidence(
            outcome=self.conclusion.lower(),
            summary="\n".join(filter(None, [self.title, self.summary])),
            annotations=frozenset((error.path, error.message) for error in errors),
        )


class _Rollup(Node):
    contexts: Page[_Run]


class _Commit(Node):
    status_check_rollup: _Rollup | None = None


def evidence(reader: Reader, commits: Collection[str]) -> dict[int, Evidence]:
    found: dict[int, Evidence] = {}

    def question(sha: str, after: str | None = None) -> Question:
        def take(commit: _Commit) -> Iterator[Question]:
            page = commit.status_check_rollup.contexts if commit.status_check_rollup else Page()
            for run in page.items:
                if run.database_id and run.conclusion != "SUCCESS" and (value := run.value()):
                    found[run.database_id] = value
            if page.cursor:
                yield question(sha, page.cursor)

        field = Field(_TEXT, {"sha": ("GitObjectID!", sha), "after": ("String", after)})
        return Question(field, _Commit, take, 50, dispensable=True)

    reader.ask(map(question, sorted(commits)))
    return found
