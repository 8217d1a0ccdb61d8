"""The same histories, in a repository where other people work and trunk does not only grow."""

import contextlib

from hypothesis import strategies as st
from hypothesis.stateful import invariant, rule

from stacktool.sandbox import Refusal
from tests.faults import work
from tests.faults.history import RARELY, THEN, WHICH, WHO, History, pick
from tools.harness.shown import is_ordinary, named_pull

UNTICKED, TICKED = "- [ ] I ran the tests", "- [x] I ran the tests"
FURNITURE = {
    ".github/pull_request_template.md": f"## Checklist\n\n{UNTICKED}\n",
    ".github/stacktool.toml": "[land]\napprovals = 0\n",
}
METHOD = st.sampled_from(["merge", "push"])


class LivedIn(History):
    def __init__(self, sandbox, clone, story):
        super().__init__(sandbox, clone, story)
        origin = self.origin
        origin.commit("main", "cat", FURNITURE, "Add a template and a policy")
        self.branch_off("main", "develop")
        self.branch_off("develop", "topic")
        self.branch_off("main", "parser")
        self.branch_off("parser", "lexer")
        self.leaks = []
        self.leak()
        origin.grant("mergebot")
        self.bot = clone("mergebot", repository=origin)

    @invariant()
    def an_untouched_template_never_lands(self):
        log = self.origin.history.log(self.origin.tip(self.trunk))
        assert not any(UNTICKED in self.origin.objects.commit(sha).message for sha in log)

    # Other people's branches

    def branch_off(self, base, name):
        self.origin.commit(name, "dan", {f"{name}.py": f"{name}()\n"}, f"Add {name}", start=base)
        pull = self.origin.open_pull("dan", name, base, f"Add {name}")
        self.story.append(f"web: open #{pull.number} from {name} into {base}")

    def ordinary_pull(self, which):
        return pick([p for p in self.origin.open_pulls() if is_ordinary(p.head)], which)

    @rule(which=st.integers(0, 9))
    def open_an_ordinary_pull_request(self, which):
        bases = [self.trunk, *(pull.head for pull in self.origin.open_pulls())]
        self.branch_off(pick(bases, which), f"branch-{next(self.numbers)}")

    @rule(who=WHO, which=WHICH, method=METHOD, names_base=RARELY)
    def land_an_ordinary_pull_request(self, who, which, method, names_base):
        if pull := self.ordinary_pull(which):
            base = ["--base", pull.base] * (names_base and is_ordinary(pull.base))
            self.people[who].run("land", pull.number, "--method", method, *base)

    @rule(who=WHO, method=METHOD, names_base=st.booleans())
    def land_on_develop(self, who, method, names_base):
        if pull := pick([p for p in self.origin.open_pulls() if p.base == "develop"], 0):
            base = ["--base", "develop"] * names_base
            error = self.people[who].run("land", pull.number, "--method", method, *base)
            assert not (names_base and error), error

    @rule(which=WHICH)
    def merge_an_ordinary_pull_request(self, which):
        pull = self.ordinary_pull(which)
        if pull and is_ordinary(pull.base) and not self.stands_on_a_purge(pull):
            self.story.append(f"web: merge #{pull.number} into {pull.base}")
            with contextlib.suppress(Refusal):
                self.origin.merge(pull.number, "dan", "merge")

    @rule(which=WHICH)
    def tick_a_box(self, which):
        if pull := pick([p for p in self.origin.open_pulls() if UNTICKED in p.body], which):
            self.story.append(f"web: tick the box of #{pull.number}")
            self.origin.edit(pull.number, "cat", body=pull.body.replace(UNTICKED, TICKED))
            self.notes.append((pull.number, TICKED))

    # Trunk

    @rule()
    def leak(self):
        name = f"password-{next(self.numbers)}"
        self.story.append(f"web: commit {name} to {self.trunk}")
        self.leaks.append(self.origin.commit(self.trunk, "cat", {name: "hunter2\n"}, f"Add {name}"))

    @rule(which=WHICH, who=WHO, then=st.sampled_from(["land", "bot"]) | THEN)
    def purge(self, which, who, then):
        """As `git rebase --onto LEAK^ LEAK` and a force-push would."""
        origin, history = self.origin, self.origin.history
        if not (leak := pick(self.leaks, which)):
            return
        later = history.between([leak], origin.tip(self.trunk))
        if any(len(commit.parents) > 1 for commit in later):
            return
        self.story.append(f"web: purge '{origin.objects.commit(leak).title}' from {self.trunk}")
        self.leaks.remove(leak)
        self.purged |= {leak, *(commit.sha for commit in later)}
        [tip] = origin.objects.commit(leak).parents
        for old in later:
            tree = history.merge_trees(history.tree(old.parents[0]), history.tree(tip), old.tree)
            tip = origin.objects.write_commit(tree, [tip], old.message, old.author, old.committer)
            self.leaks = [tip if sha == old.sha else sha for sha in self.leaks]
        origin.set_branch(self.trunk, "cat", tip)
        self.go_on(who, then, which)

    @rule(who=WHO, then=THEN)
    def rename_trunk(self, who, then):
        name = f"trunk-{next(self.numbers)}"
        self.story.append(f"web: rename {self.trunk} to {name}")
        self.origin.rename_branch(self.trunk, name, "cat")
        self.go_on(who, then)

    def go_on(self, who, then, which=0):
        if then == "land":
            self.land(who, which, "merge")
        elif then == "bot":
            self.ask_the_bot(which, only_stacks=True)
        else:
            super().go_on(who, then)

    # With stacktool

    @rule(
        who=WHO,
        which=WHICH,
        piece=WHICH,
        command=st.sampled_from(["amend", "amend", "absorb", "sync"]),
        then=THEN,
    )
    def take_lines_back(self, who, which, piece, command, then):
        """Stages the removal of what a later commit added."""
        person = self.people[who]
        commit = pick(person.stack()[:-1], which)
        later = commit and person.git("diff", "--unified=0", commit, "HEAD")
        if number := later and pick(sorted(work.pieces(later) & person.has()), piece):
            person.take_back(number)
            self.rewrite_with_stacktool(who, False, command, *[commit] * (command == "amend"))
            self.go_on(who, then)

    @rule(who=WHO, which=WHICH)
    def revert(self, who, which):
        log = map(self.origin.objects.commit, self.origin.history.log(self.origin.tip(self.trunk)))
        if number := pick([n for commit in log if (n := named_pull(commit.message))], which):
            self.people[who].run("revert", number, "--message", "It broke trunk.", "--land")

    @rule(which=WHICH, only_stacks=st.booleans())
    def ask_the_bot(self, which, only_stacks):
        if pull := self.open_pull(which) if only_stacks else self.ordinary_pull(which):
            self.story.append(f"web: ask the bot to merge #{pull.number}")
            # The server's record counts whole seconds, so the command gets one to itself.
            self.bot.sandbox.clock.advance(1)
            self.origin.comment(pull.number, "ann", "@stacktool merge")
            self.bot.sandbox.clock.advance(2)
            self.tick()

    @rule()
    def tick(self):
        run = self.bot.run("bot", "run", "--repo", self.origin.clone_url, "--json", status=None)
        self.story.append(f"bot: {[one['summary'] for one in run.json.get('requests', ())]}")
        assert run.status in (0, 4), run.output
