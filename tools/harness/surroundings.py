"""What a clone can hold that git's trees do not show."""

OUTPUT = "output of three hours\n"


def strip_notebooks(developer):
    """As nbstripout does: git never sees the lines of a `.nb` file that start with `output`."""
    developer.git("config", "filter.strip.clean", "sed /^output/d")
    developer.git("config", "filter.strip.smudge", "cat")
    (developer.path / ".git/info").mkdir(exist_ok=True)
    (developer.path / ".git/info/attributes").write_text("*.nb filter=strip\n")


def nested_clone(developer, folder):
    """A repository with a commit that is nowhere else. Returns a file with an edit on top."""
    file, identity = developer.path / folder / "lib.py", ("user.name=A", "user.email=a@example.com")
    developer.git("init", "-q", folder)
    file.write_text("v1\n")
    developer.git("-C", folder, "add", "lib.py")
    developer.git("-C", folder, "-c", identity[0], "-c", identity[1], "commit", "-qm1")
    file.write_text("v1\nnot committed\n")
    return file
