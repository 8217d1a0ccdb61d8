"""`demo --bot`."""

import subprocess
import sys


def test_the_demo_shows_a_comment_a_bisection_and_the_landing():
    command = [sys.executable, "-m", "stacktool", "demo", "--bot"]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout

    assert "#3 ann: @stacktool merge" in shown
    assert "Bisecting, since CI failed for #1, #2, #3, #4 and #5" in shown
    assert "Merge stopped: #4 fails on top of main" in shown
    assert "Add a licence (#5)" in shown
    assert "(#4)" not in shown
