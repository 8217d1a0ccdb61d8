"""The bot's copy of a repository is for the user who runs the bot, and nobody else."""

import os

import pytest


@pytest.fixture(autouse=True)
def usual_umask():
    mask = os.umask(0o022)
    yield
    os.umask(mask)


def open_to_others(folder):
    return [path for path in (folder, *folder.iterdir()) if path.stat().st_mode & 0o077]


def test_only_its_owner_can_read_the_bots_copy_of_a_private_repository(bot, home):
    bot.ask(bot.pull_request("Feature"))

    bot.drain()

    caches = home / ".cache/stacktool"
    assert len(list(caches.glob("*.git"))) == 1
    assert open_to_others(caches) == []


def test_the_cache_in_a_clone_is_private_whatever_git_is_set_to_share(ann):
    ann.git("config", "--global", "core.sharedRepository", "all")

    ann.run("bot", "run")

    assert open_to_others(ann.path / ".git/stacktool/bot") == []


def test_caches_that_were_left_open_are_closed_also_those_of_other_repositories(bot, tmp_path):
    caches = tmp_path / "caches"
    bot.tick("--cache", caches)
    (caches / "github.com%2Facme%2Fretired.git").mkdir()
    for path in (caches, *caches.iterdir()):
        path.chmod(0o755)

    bot.tick("--cache", caches)

    assert open_to_others(caches) == []


def test_a_folder_that_has_another_use_keeps_its_mode(bot, tmp_path):
    shared = tmp_path / "shared"
    (shared / "website.git").mkdir(parents=True)

    bot.tick("--cache", shared)

    assert open_to_others(shared) == [shared, shared / "website.git"]


def test_another_users_cache_is_refused(bot, tmp_path, monkeypatch):
    bot.tick("--cache", tmp_path / "caches")
    someone_else = os.geteuid() + 1
    monkeypatch.setattr(os, "geteuid", lambda: someone_else)

    run = bot.tick("--cache", tmp_path / "caches", status=2)

    assert "belongs to another user" in " ".join(run.stderr.split())
