"""Gives a clone a hook, as a file or as a setting."""


def write_hook(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def install(developer, event, body):
    write_hook(developer.path / ".git" / "hooks" / event, body)


def configure(developer, event, body):
    """From git 2.54 on, a hook can be a setting instead of a file."""
    path = developer.path / ".git" / f"configured-{event}"
    write_hook(path, body)
    developer.git("config", f"hook.our={event}.event", event)
    developer.git("config", f"hook.our={event}.command", f"'{path}'")
