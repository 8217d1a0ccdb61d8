"""The same histories, with forks of a stack, imported pull requests and the editing commands."""

from hypothesis import strategies as st
from hypothesis.stateful import rule

from tests.faults import work
from tests.faults.history import RARELY, THEN, WHICH, WHO, pick
from tests.faults.lived_in import LivedIn


class ManyStacks(LivedIn):
    def stacked_pulls(self):
        stacked = super().stacked_pulls()
        imported = (
            p for p in self.origin.open_pulls() if self.origin.tip(f"gh/_pull/{p.number}/orig")
        )
        return [*stacked, *imported]

    def ordinary_pull(self, which):
        pull = super().ordinary_pull(which)
        return None if pull and pull.author != "dan" else pull

    @rule(who=WHO, count=st.integers(1, 3), undoes=RARELY, then=THEN)
    def import_branches(self, who, count, undoes, then):
        """Each has two commits, and stands on the one before it."""
        login, base = self.people[who].developer.login, self.trunk
        for _ in range(count):
            name = f"old-{next(self.numbers)}"
            self.origin.set_branch(name, login, base)
            for number in (next(self.numbers), next(self.numbers)):
                files = work.added(number, self.origin.files(name)[work.SHARED])
                self.origin.commit(name, login, files, f"Work {number}")
            pull = self.origin.open_pull(login, name, base, f"I{name[4:]}")
            self.story.append(f"web: open #{pull.number} from {name} into {base}")
            base = name
        self.rewrite_with_stacktool(who, False, "import", pull.number)
        if undoes:
            self.people[who].run("undo")
        self.go_on(who, then)

    @rule(who=WHO, which=WHICH, then=THEN)
    def fork(self, who, which, then):
        if commit := pick(self.people[who].stack(), which):
            self.people[who].tell(f"branch off commit {which}")
            self.people[who].git("switch", "-qc", f"side-{next(self.numbers)}", commit)
            self.commit(who, then)

    @rule(who=WHO, which=WHICH, then=THEN)
    def switch(self, who, which, then):
        person = self.people[who]
        name = pick(person.git("branch", "--format=%(refname:short)").split(), which)
        person.tell(f"git switch {name}")
        person.git("switch", "-q", name)
        self.go_on(who, then)

    @rule(who=WHO, undoes=RARELY, then=THEN)
    def restack(self, who, undoes, then):
        self.rewrite_with_stacktool(who, undoes, "restack")
        self.go_on(who, then)

    @rule(who=WHO, then=THEN)
    def sync_all(self, who, then):
        self.people[who].run("sync", "--all")
        self.go_on(who, then)

    @rule(
        who=WHO,
        which=WHICH,
        edit=st.sampled_from(["move --top", "move --bottom", "fold", "drop"]),
        update_refs=st.booleans(),
        undoes=RARELY,
        then=THEN,
    )
    def reshape(self, who, which, edit, update_refs, undoes, then):
        if commit := pick(self.people[who].stack(), which):
            flags = ["--update-refs"] * update_refs
            self.rewrite_with_stacktool(who, undoes, *edit.split(), commit, *flags)
            self.go_on(who, then)

    @rule(who=WHO, which=WHICH, to=WHICH, undoes=RARELY, then=THEN)
    def move_to_a_branch(self, who, which, to, undoes, then):
        person = self.people[who]
        names = person.git("branch", "--format=%(refname:short)").split()
        name = pick([f"own-{next(self.numbers)}", *names], to)
        if commit := pick(person.stack(), which):
            self.rewrite_with_stacktool(who, undoes, "move", commit, "--to", name)
            self.go_on(who, then)
