"""Histories with release branches, backports, and stacks that were made by hand and imported.

Ann never names a trunk. Each file that she or anyone writes is made for certain branches, or for
none once it is withdrawn, and must never be proposed to another, or reach it.
"""

import itertools
import shlex

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from tests.faults.history import MOSTLY, WHICH, pick

CUTS = st.sampled_from(["--track", "--no-track", "from the local branch"])
STEPS = st.lists(st.sampled_from(["sync", "submit", "advice", "land", "sync --all"]), max_size=3)
REWRITES = st.sampled_from(["cut back", "amend", "squash", "rebase the upper", "nothing"])
FATES = st.sampled_from(["open", "open", "squash", "merge", "squash and delete"])
_repositories = itertools.count(1)


class Releases(RuleBasedStateMachine):
    def __init__(self, sandbox, clone, story):
        super().__init__()
        sandbox.reset()
        self.clone, self.story = clone, story
        self.origin = sandbox.add_repository(f"acme/releases-{next(_repositories)}")
        self.numbers = itertools.count(1)
        self.trunks = ["main"]
        self.made_for = {}
        """By file, the trunks that may have it."""
        self.work = {}
        """By local branch, its trunk and the files that it is to bring there."""
        self.dead = {}
        """The last tip of each branch whose pull request was merged."""
        self.was_asked = False

    @initialize(is_fresh=st.booleans())
    def begin(self, is_fresh):
        for login in ("ann", "bob"):
            self.origin.grant(login)
        self.ann = self.clone("ann", repository=self.origin)
        self.cut_a_release(is_fresh)

    # On the branch that it was made for

    @invariant()
    def a_trunk_has_only_what_was_made_for_it(self):
        for trunk in self.trunks:
            assert not self.strays(self.origin.files(trunk), trunk), f"{trunk} has a stray file"

    @invariant()
    def a_submitted_change_shows_only_what_was_made_for_its_trunk(self):
        for pull in self.origin.open_pulls():
            if pull.head.startswith("gh/") and pull.base in self.trunks:
                strays = self.strays(pull.changed_paths, pull.base)
                assert not strays, f"#{pull.number} proposes {strays} to {pull.base}"

    @invariant()
    def nothing_lands_in_the_branch_of_a_merged_pull_request(self):
        for name, tip in self.dead.items():
            assert self.origin.tip(name) in (None, tip), f"something landed in the dead {name}"

    @invariant()
    def a_local_branch_stays_on_its_trunk_and_keeps_its_unlanded_work(self):
        for name, (trunk, own) in self.work.items():
            files = self.ann.git("ls-tree", "--name-only", name, check=False).split()
            assert not self.strays(files, trunk), f"{name} has a stray file"
            assert own <= {*files, *self.origin.files(trunk)}, f"the work in {name} is gone"

    @invariant()
    def the_evidence_is_enough(self):
        assert not self.was_asked, "a command asked for a trunk"

    def strays(self, files, trunk):
        return [name for name in files if trunk not in self.made_for.get(name, {trunk})]

    def new_file(self, *trunks):
        name = f"file-{next(self.numbers)}.txt"
        self.made_for[name] = set(trunks)
        return name

    # The web

    @rule(is_fresh=st.booleans())
    def cut_a_release(self, is_fresh):
        name = f"release/0.{next(self.numbers)}"
        self.story.append(f"web: bob cuts {name}")
        self.origin.set_branch(name, "bob", "main")
        for file in self.made_for.keys() & self.origin.files("main"):
            self.made_for[file].add(name)
        self.trunks.append(name)
        for trunk in ["main"] if is_fresh else ["main", name]:
            self.add_news(trunk)

    @rule(which=WHICH)
    def move_a_trunk(self, which):
        self.add_news(pick(self.trunks, which))

    def add_news(self, trunk):
        file = self.new_file(trunk)
        self.story.append(f"web: bob adds {file} to {trunk}")
        self.origin.commit(trunk, "bob", {file: "news\n"}, f"Add {file}")
        return file

    # Ann

    @rule(which=WHICH, cut=CUTS, steps=STEPS)
    def write_a_fix(self, which, cut, steps):
        trunk = pick(self.trunks[::-1], which)
        name, file = self.branch_off(trunk, cut), self.new_file(trunk)
        self.ann.commit(f"Add {file}", {file: "fix\n"})
        self.work[name] = trunk, {file}
        self.take(["submit", *steps])

    @rule(which=WHICH, cut=CUTS, stays=st.booleans(), steps=STEPS)
    def backport_by_hand(self, which, cut, stays, steps):
        trunk, file = pick(self.trunks[1:], which), self.add_news("main")
        name = self.branch_off(trunk, cut)
        self.git("cherry-pick origin/main")
        self.made_for[file].add(trunk)
        self.work[name] = trunk, {file}
        if not stays:
            self.git("switch -q main")
        self.take(steps if stays else ["sync --all"])

    @rule(which=WHICH, onto=st.lists(WHICH, min_size=1, max_size=2), lands=st.booleans())
    def backport(self, which, onto, lands):
        landed = [
            pull
            for pull in self.origin.pulls.values()
            if pull.state == "merged" and pull.head.startswith("gh/") and pull.base in self.trunks
        ]
        if not (pull := pick(landed, which)):
            return
        trunks = {pick(self.trunks, one) for one in onto}
        file = pull.title.rpartition(" ")[2]
        self.made_for[file] |= trunks
        command = " ".join([f"backport {pull.number}", *(f"--onto {t}" for t in sorted(trunks))])
        self.take([command])
        targets = self.ann.run(*command.split(), "--json").json["targets"]
        assert self.ann.wrote_nothing(), "the first backport left something to do"
        for target in targets if lands else ():
            if number := target["changes"][0]["backport_number"]:
                self.take([f"land {number}"])
            assert file in self.origin.files(target["branch"]), f"{target['branch']} lacks {file}"

    @rule(which=WHICH, steps=STEPS)
    def move_a_fix_to_a_branch_of_its_own(self, which, steps):
        trunk = pick(self.trunks, which)
        name, kept, moved = self.branch_off(trunk, "--track"), *map(self.new_file, [trunk] * 2)
        for file in (moved, kept):
            self.ann.commit(f"Add {file}", {file: "fix\n"})
        self.take(["submit"] * (which % 2) + [f"move HEAD~ --to {name}-own"])
        self.work |= {name: (trunk, {kept}), f"{name}-own": (trunk, {moved})}
        self.git(f"switch -q {name}-own")
        self.take(["submit", *steps])

    @rule(which=WHICH, command=st.sampled_from(["sync", "sync --all"]))
    def sync_a_trunk(self, which, command):
        trunk = pick(self.trunks, which)
        self.git("fetch -q", f"switch -q {trunk}")
        self.work[trunk] = trunk, set()
        self.take([command])

    @rule(which=WHICH, steps=STEPS)
    def go_back_to_a_branch(self, which, steps):
        present = self.ann.git("branch", "--format=%(refname:short)").split()
        if name := pick([name for name in self.work if name in present], which):
            self.git(f"switch -q {name}")
            self.take(steps)

    @rule(which=WHICH, rewrite=REWRITES, fate=FATES, lands=MOSTLY)
    def import_a_stack(self, which, rewrite, fate, lands):
        """The lower branch has a second commit, which some rewrites withdraw."""
        origin, trunk = self.origin, pick(self.trunks, which)
        kept, extra, own = (self.new_file(trunk) for _ in range(3))
        lower = self.branch_off(trunk, "--no-track")
        below = self.open_by_hand(lower, trunk, kept, extra)
        self.git(f"switch -q -c {(upper := f'{lower}-upper')}")
        above = self.open_by_hand(upper, lower, own)
        self.rewrite(rewrite, trunk, lower, upper, extra)
        if fate != "open":
            self.story.append(f"web: #{below} is merged: {fate}")
            origin.merge(below, "bob", fate.split()[0], delete_branch="delete" in fate)
            self.dead[lower] = origin.tip(lower)
        self.take([f"import {above}", "sync", "submit", "land"][: 4 if lands else 1])
        self.work[f"pr-{above}"] = trunk, {kept, own}

    def open_by_hand(self, name, base, *files):
        for file in files:
            self.ann.commit(f"Add {file}", {file: "by hand\n"})
        self.git(f"push -q origin {name}")
        return self.origin.open_pull("ann", name, base).number

    def rewrite(self, how, trunk, lower, upper, extra):
        if how == "rebase the upper":
            self.add_news(trunk)
            self.git(f"pull -q --rebase origin {trunk}", f"push -q -f origin {upper}")
        elif how != "nothing":
            self.made_for[extra].clear()
            commands = {
                "cut back": ["reset -q --hard HEAD~"],
                "amend": [f"mv {extra} {self.new_file(trunk)}", "commit -q --amend --no-edit"],
                "squash": ["reset -q --soft HEAD~2", f"rm -qf {extra}", "commit -q -m Squashed"],
            }
            self.git(f"switch -q {lower}", *commands[how], f"push -q -f origin {lower}")

    def branch_off(self, trunk, cut):
        name = f"branch-{next(self.numbers)}"
        self.git("fetch -q")
        if cut.startswith("--"):
            self.git(f"switch -q -c {name} {cut} origin/{trunk}")
        else:
            self.git(f"switch -q {trunk}", "merge -q --ff-only", f"switch -q -c {name}")
        return name

    def git(self, *commands):
        for command in commands:
            self.story.append(f"ann: git {command}")
            self.ann.git(*command.split())

    def take(self, steps):
        """A step may be refused, as when there is nothing to land."""
        for step in steps:
            words = [*step.split(), "--yes"]
            if step == "advice":
                [stack] = self.ann.run("status", "--json").json["stacks"]
                words = shlex.split(stack["next"]["command"])[1:] if stack["next"] else ["status"]
            run = self.ann.run(*words, status=None)
            self.story.append(
                f"ann: stacktool {' '.join(words)} -> {run.status} {run.stderr}".strip()
            )
            assert run.status in (0, 2, 3), run.output
            self.was_asked |= "--base" in run.stderr and bool(run.status)
            self.a_submitted_change_shows_only_what_was_made_for_its_trunk()
