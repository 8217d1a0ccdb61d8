"""Runs the named benchmarks, or all of them, one after the other."""

import os
import platform
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
known = sorted(p.stem for p in HERE.glob("[a-z]*.py") if "\ndef measure(" in p.read_text())
if unknown := set(sys.argv[1:]) - set(known):
    sys.exit(f"There is no benchmark {', '.join(sorted(unknown))}. Choose from {', '.join(known)}.")

git = subprocess.run(["git", "--version"], capture_output=True, text=True).stdout.strip()
print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}, {git}")
for name in sys.argv[1:] or known:
    print(f"\n== {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"tools.bench.{name}"], cwd=HERE.parents[1], check=True)
