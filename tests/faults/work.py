"""Numbered pieces of work, which can be traced through any rewrite.

Each is one line. An odd one gets a file of its own, and an even one a place in a file that all
share, so that moving it takes a real merge.
"""

import re

from tools.harness.shown import patch, views

SHARED = "shared.txt"
BLANK = "".join(f"place {number}\n{number}a\n{number}b\n" for number in range(0, 400, 2))
_WORK = re.compile(r"work (\d+)$", re.MULTILINE)


def added(number, shared):
    """The files to write for one more piece, given the shared file as it is."""
    if number % 2:
        return {f"{number}.txt": f"work {number}\n"}
    return {SHARED: shared.replace(f"place {number}\n", f"work {number}\n")}


def taken_back(number, shared):
    if number % 2:
        return {f"{number}.txt": None}
    return {SHARED: shared.replace(f"work {number}\n", f"place {number}\n")}


def pieces(text):
    return set(map(int, _WORK.findall(text)))


def on_trunk(origin):
    return pieces("".join(origin.files().values()))


def ever_pushed(origin):
    tips = {update.new for update in origin.ref_log if update.new}
    return pieces("".join(text for tip in tips for text in origin.files(tip).values()))


def in_files(developer):
    return pieces("".join(path.read_text() for path in developer.path.glob("*.txt")))


def in_branch(developer, name):
    return pieces(developer.git("grep", "-h", "work", name, "--", "*.txt", check=False))


def in_pulls(origin, sign="+"):
    """What each open pull request shows as added, or with "-" as removed."""
    patches = {number: patch(origin, *view).values() for number, view in views(origin).items()}
    return {
        number: pieces("".join(line for lines in files for line in lines if line[0] == sign))
        for number, files in patches.items()
    }
