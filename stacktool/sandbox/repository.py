"""A repository as tests and the demo handle it: its set-up, and what people do on the web.

These methods go through the same life cycle as the APIs, and raise `Refusal` where GitHub would
refuse. They check nobody's permission, leave no traffic, and create the users that they name.
"""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar, cast

from stacktool.sandbox.git import trees
from stacktool.sandbox.git.bare import HEADS
from stacktool.sandbox.model import (
    background,
    ci,
    issues,
    merging,
    pulls,
    queue,
    refs,
    reviews,
    threads,
)
from stacktool.sandbox.model import stacks as native
from stacktool.sandbox.model.checks import Annotation, Check, Status
from stacktool.sandbox.model.records import (
    Comment,
    Environment,
    Issue,
    Pull,
    Review,
    ReviewComment,
    Stack,
    Thread,
)
from stacktool.sandbox.model.rules import Rules
from stacktool.sandbox.model.site import ACTIONS
from stacktool.sandbox.model.state import ROLES, RepositoryState
from stacktool.sandbox.model.tokens import granular

Method = TypeVar("Method", bound=Callable[..., Any])


def _locked(method: Method) -> Method:
    @functools.wraps(method)
    def locked(self: "Repository", /, *args: Any, **kwargs: Any) -> Any:
        with self.site.lock:
            return method(self, *args, **kwargs)

    return cast("Method", locked)


def _typed_in_a_browser(text: str) -> str:
    """Return text with the CRLF line ends that a browser's form sends."""
    return text.replace("\r\n", "\n").replace("\n", "\r\n")


class Repository(RepositoryState):
    # Set-up

    @_locked
    def grant(self, who: str, role: str = "write") -> None:
        """Gives a user or an `org/team` a role."""
        if role not in ROLES:
            raise ValueError(f"A role is one of {', '.join(ROLES)}.")
        self.roles[who if "/" in who else self._login(who)] = role

    @_locked
    def protect(self, branch: str, **options: Any) -> Rules:
        """Sets classic protection. The options are the fields of `Rules`."""
        self.rules = [r for r in self.rules if not (r.classic and r.pattern == branch)]
        self.rules.append(self.site.register(Rules(pattern=branch, classic=True, **options)))
        return self.rules[-1]

    @_locked
    def add_ruleset(self, branch: str, **options: Any) -> Rules:
        self.rules.append(self.site.register(Rules(pattern=branch, classic=False, **options)))
        return self.rules[-1]

    @_locked
    def add_workflow(self, name: str, **options: Any) -> ci.Workflow:
        """Adds CI. The options are the fields of `Workflow`."""
        self.workflows.append(ci.Workflow(name, **options))
        return self.workflows[-1]

    @_locked
    def commit_workflow(self, name: str, **options: Any) -> ci.Workflow:
        """Adds CI, with its file on the default branch, as GitHub Actions always has one."""
        workflow = ci.Workflow(name, **options)
        self.commit(self.default_branch, "octocat", {workflow.path: workflow.text}, f"Add {name}")
        self.workflows.append(workflow)
        return workflow

    @_locked
    def add_environment(self, name: str, **options: Any) -> Environment:
        """Adds a deployment environment. The options are the fields of `Environment`."""
        self.environments[name.lower()] = self.site.register(Environment(name=name, **options))
        return self.environments[name.lower()]

    @_locked
    def add_labels(self, *names: str) -> None:
        for name in names:
            issues.ensure_label(self, name)

    @_locked
    def actions_token(self, permissions: Mapping[str, str] | None = None) -> str:
        """Returns a `GITHUB_TOKEN`, which starts no workflows and cannot push their files."""
        self.grant(ACTIONS)
        return self.site.issue_token(self.site.add_user(ACTIONS), granular("actions", permissions))

    @_locked
    def rename(self, full_name: str) -> None:
        """Renames the repository. The old name keeps redirecting."""
        self.full_name = full_name
        self.site.repositories[full_name.lower()] = self

    @_locked
    def reload(self, who: str = "octocat") -> None:
        """Takes note of refs that were written straight into `path`."""
        refs.adopt(self, self._login(who), dict.fromkeys(self.bare.refs) | self.bare.read_refs())

    # Looking

    @_locked
    def diff(self, number: int) -> str:
        """The three-dot diff that a pull request shows."""
        return self.pulls[number].diff()

    @_locked
    def files(self, revision: str = "HEAD") -> dict[str, str]:
        return dict(self.history.files(self._sha(revision)))

    @_locked
    def settle(self) -> None:
        """Lets lagging heads, asynchronous merges and the merge queue catch up."""
        background.settle(self)

    # Branches

    @_locked
    def commit(
        self,
        branch: str,
        who: str,
        files: trees.Contents,
        message: str = "Update files",
        *,
        start: str = "HEAD",
    ) -> str:
        """Commits files to a branch, whatever its rules, and returns the commit's id.

        None removes a file. A new branch begins at `start`.
        """
        parent = self.tip(branch) or self.resolve(start)
        tree = trees.write_files(self.objects, parent and self.history.tree(parent), files)
        sha = self.web_commit(tree, [parent] if parent else [], message, who)
        self.set_branch(branch, who, sha)
        return sha

    @_locked
    def set_branch(self, branch: str, who: str, revision: str) -> None:
        if not self.bare.accepts(HEADS + branch):
            raise ValueError(f"git does not allow a branch named {branch!r} here.")
        refs.move(self, self._login(who), {HEADS + branch: self._sha(revision)})

    @_locked
    def delete_branch(self, branch: str, who: str) -> None:
        refs.move(self, self._login(who), {HEADS + branch: None})

    @_locked
    def rename_branch(self, old: str, new: str, who: str) -> None:
        refs.rename(self, self._login(who), old, new)

    # Issues and pull requests

    @_locked
    def open_pull(
        self, who: str, head: str, base: str | None = None, title: str | None = None, **options: Any
    ) -> Pull:
        """Opens a pull request from `head`, which is a branch or `OWNER:BRANCH`.

        The options are `body`, `draft` and `maintainer_can_modify`.
        """
        base, title = base or self.default_branch, title or head
        return pulls.open_pull(self, self._login(who), head=head, base=base, title=title, **options)

    @_locked
    def open_issue(self, who: str, title: str, body: str = "", labels: Iterable[str] = ()) -> Issue:
        issue = issues.open_issue(self, self._login(who), title, body)
        issues.add_labels(issue, issue.author, labels)
        return issue

    @_locked
    def edit(
        self,
        number: int,
        who: str,
        *,
        title: str | None = None,
        body: str | None = None,
        base: str | None = None,
        draft: bool | None = None,
    ) -> None:
        body = body and _typed_in_a_browser(body)
        pulls.update(self._issue(number), self._login(who), title=title, body=body, base=base)
        if draft is not None:
            pulls.set_draft(self.pulls[number], self._login(who), draft)

    @_locked
    def close(self, number: int, who: str) -> None:
        issues.close(self._issue(number), self._login(who))

    @_locked
    def reopen(self, number: int, who: str) -> None:
        pulls.reopen(self._issue(number), self._login(who))

    @_locked
    def label(self, number: int, who: str, *names: str) -> None:
        issues.add_labels(self._issue(number), self._login(who), names)

    @_locked
    def unlabel(self, number: int, who: str, *names: str) -> None:
        issues.remove_labels(self._issue(number), self._login(who), names)

    @_locked
    def comment(self, number: int, who: str, text: str) -> Comment:
        return issues.add_comment(self._issue(number), self._login(who), _typed_in_a_browser(text))

    @_locked
    def edit_comment(self, comment: Comment, who: str, text: str) -> None:
        issues.edit_comment(comment, self._login(who), _typed_in_a_browser(text))

    @_locked
    def delete_comment(self, comment: Comment, who: str) -> None:
        issues.delete_comment(comment, self._login(who))

    @_locked
    def review(self, number: int, who: str, state: str = "APPROVED", body: str = "") -> Review:
        return reviews.add_review(self._current(number), self._login(who), state, body)

    @_locked
    def dismiss(self, review: Review, who: str, message: str = "No longer applies.") -> None:
        reviews.dismiss(review, self._login(who), message)

    @_locked
    def start_thread(self, number: int, who: str, path: str, text: str, **lines: Any) -> Thread:
        """Starts a review thread on some lines or, without `lines`, on a whole file.

        `lines` are `line`, `side`, `start_line` and `start_side`.
        """
        pull = self._current(number)
        thread = (
            threads.place(pull, pull.head_sha, path, **lines)
            if lines
            else threads.on_file(pull, path)
        )
        self.reply(thread, who, text)
        return thread

    @_locked
    def reply(self, thread: Thread, who: str, text: str) -> ReviewComment:
        return threads.comment(thread, self._login(who), _typed_in_a_browser(text))

    @_locked
    def start_review(self, number: int, who: str) -> Review:
        """Starts a pending review, which holds the user's comments until `finish_review`."""
        return threads.review(self._current(number), self._login(who), None, "", None, [])

    @_locked
    def finish_review(
        self, number: int, who: str, state: str = "COMMENTED", body: str = ""
    ) -> Review:
        return threads.submit_pending(self.pulls[number], self._login(who), state, body)

    @_locked
    def update_branch(self, number: int, who: str, method: str = "merge") -> str:
        return merging.update_branch(self.pulls[number], self._login(who), method)

    @_locked
    def merge(
        self,
        number: int,
        who: str,
        method: str = "squash",
        delete_branch: bool = False,
        *,
        title: str | None = None,
        body: str | None = None,
        enforce: bool = True,
    ) -> str:
        """Presses the merge button, which obeys the branch's rules if `enforce` is on."""
        pull, who = self._current(number), self._login(who)
        if pull.stack:
            request = native.MergeRequest(who, pull.head_sha, method, "direct_merge", title, body)
            native.merge_now(pull, request)
        else:
            merging.merge(pull, who, method, title=title, body=body, enforce=enforce)
        if delete_branch and self.tip(pull.head):
            merging.delete_head(pull, who)
        assert pull.merge_sha
        return pull.merge_sha

    @_locked
    def enqueue(self, number: int, who: str) -> None:
        queue.enqueue(self._current(number), self._login(who))

    @_locked
    def dequeue(self, number: int, who: str) -> None:
        pulls.leave_queue(self.pulls[number], self._login(who), "MANUAL")

    @_locked
    def register_stack(self, who: str, numbers: list[int]) -> Stack:
        return native.create(self, self._login(who), numbers)

    # Checks

    @_locked
    def report_check(
        self,
        sha: str,
        name: str,
        conclusion: str | None = "success",
        *,
        title: str | None = None,
        summary: str | None = None,
        annotations: Iterable[Annotation | Mapping[str, Any]] = (),
        log: str = "",
        app: str = "github-actions",
        workflow: str = "CI",
    ) -> Check:
        """Ends the running check of this name, or else adds one. None leaves it running."""
        bot = f"{app}[bot]"
        suite = ci.suite_for(self, self._sha(sha), bot, workflow if bot == ACTIONS else None)
        running = (check for check in suite.latest if check.name == name and not check.conclusion)
        check = next(running, None) or ci.add_check(suite, name)
        if conclusion:
            notes = [a if isinstance(a, Annotation) else Annotation(**a) for a in annotations]
            ci.conclude(check, ci.Outcome(conclusion, title, summary, notes, log))
        return check

    @_locked
    def report_run(
        self, sha: str, jobs: Mapping[str, str], workflow: str = "CI", waiting: Iterable[str] = ()
    ) -> None:
        """One more run of a workflow: each job's conclusion, and the jobs yet to start.

        A run without any job has failed to start.
        """
        suite = ci.new_suite(self, self._sha(sha), ACTIONS, workflow)
        suite.waiting, suite.ending = set(waiting), "startup_failure"
        for name, conclusion in jobs.items():
            ci.conclude(ci.add_check(suite, name), ci.Outcome(conclusion))

    @_locked
    def report_status(
        self, sha: str, context: str, state: str = "success", who: str = "ci", **details: Any
    ) -> Status:
        """Adds a commit status. The details are `description` and `target_url`."""
        details |= {"context": context, "state": state.lower(), "creator": self._login(who)}
        return ci.add_status(Status(repo=self, sha=self._sha(sha), **details))

    @_locked
    def start_runs(self) -> None:
        """Starts every run that is due, without its delay."""
        while self.starting:
            ci.start_now(self, self.starting[0])

    @_locked
    def finish_runs(self, verdict: ci.Verdict | None = None) -> None:
        """Ends every run that is pending, by default as its workflow's own verdict says."""
        self.start_runs()
        for run in list(self.runs):
            run.finish(verdict)

    def _login(self, who: str) -> str:
        return self.site.add_user(who).login

    def _issue(self, number: int) -> Issue:
        return self.pulls.get(number) or self.issues[number]

    def _current(self, number: int) -> Pull:
        """Returns a pull request after ending its lag, as a person on the web would see it."""
        pulls.catch_up(self.pulls[number])
        return self.pulls[number]

    def _sha(self, revision: str) -> str:
        sha = self.resolve(revision)
        if sha is None:
            raise KeyError(f"{self.full_name} has no revision {revision}.")
        return sha
