"""Pull requests as Graphite, git-spice or plain git leave them: a branch for each."""


def push_branches(developer, open_pull, *branches, commits=2):
    """Each stands on the one before it. `open_pull` takes head, base and title."""
    numbers, below = [], developer.origin.default_branch
    for branch in branches:
        developer.git("switch", "-q", "-c", branch)
        for count in range(1, commits + 1):
            developer.commit(f"{branch} {count}", {f"{branch}.txt": f"{branch}\n" * count})
        developer.git("push", "-q", "origin", branch)
        numbers.append(open_pull(branch, below, f"Add {branch}"))
        below = branch
    return numbers


def on_the_sandbox(developer, *branches, commits=2):
    def open_pull(head, base, title):
        return developer.origin.open_pull(developer.login, head, base, title).number

    return push_branches(developer, open_pull, *branches, commits=commits)
