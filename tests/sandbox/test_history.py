"""The sandbox answers ancestry and simple merges itself, so git is asked to check the answers."""

import itertools
import random

from stacktool.sandbox.git import trees


def test_random_histories_agree_with_git(origin):
    chance, history = random.Random(7), origin.history
    paths = ["a", "a/b", "a/c", "a.b", "d/e/f", "é"]
    commits = [origin.tip("main")]
    for number in range(30):
        parents = chance.sample(commits[-5:], min(len(commits), chance.choice([1, 1, 2])))
        files = {chance.choice(paths): chance.choice([None, "same\n", f"{number}\n", "more\n"])}
        tree = trees.write_files(origin.objects, history.tree(parents[0]), files)
        commits.append(origin.web_commit(tree, parents, f"Commit {number}", "ann"))

    def git(*arguments):
        result = origin.objects.run(*arguments, check=False)
        return None if result.returncode else result.stdout.decode().replace("\0", " ").split()

    for left, right in chance.sample(list(itertools.permutations(commits, 2)), 80):
        assert history.merge_base(left, right) in git("merge-base", "--all", left, right)
        between = {commit.sha for commit in history.between([left], right)}
        assert between == set(git("rev-list", f"{left}..{right}"))
        paths = git("diff-tree", "-r", "-z", "--name-only", left, right)
        assert sorted(history.changed_paths(left, right)) == sorted(paths)
        merged = git("merge-tree", "--write-tree", left, right)
        assert history.merge(left, right) == (merged and merged[0])
    assert git("fsck", "--strict") is not None
