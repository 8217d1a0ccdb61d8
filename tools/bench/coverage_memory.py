"""The peak memory of a process that reads a coverage report of 100 MB, in each format."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

SIZE = 100_000_000
LINES = 400

# A child's own count starts from its parent's size on Linux, so this errs on the high side.
READ = """
import json, pathlib, resource, sys, time
import stacktool.cli.main, stacktool.bot.chores.coverage
from stacktool.bot.chores.coverage_files import read_totals
start = time.perf_counter()
totals = read_totals(pathlib.Path(sys.argv[1]))
unit = 1 if sys.platform == "darwin" else 1024
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
print(json.dumps([totals.hits, totals.misses, totals.partials, peak, time.perf_counter() - start]))
"""


def _cobertura(number: int) -> str:
    branch = ' branch="true" condition-coverage="50% (1/2)"' if number % 10 == 1 else ""
    return f'<line number="{number}" hits="{number % 5}"{branch}/>\n'


def _lcov(number: int) -> str:
    branch = f"BRDA:{number},0,0,1\nBRDA:{number},0,1,0\n" if number % 10 == 1 else ""
    return f"DA:{number},{number % 5}\n{branch}"


FORMATS = {
    "Cobertura": ("<coverage>", '<class filename="{}.py">', _cobertura, "</class>", "</coverage>"),
    "LCOV": ("", "SF:{}.py\n", _lcov, "end_of_record\n", ""),
}


def measure() -> dict[str, tuple[float, float]]:
    """The megabytes and seconds for each format. The totals are checked."""
    results = {}
    for name, (start, opening, line, closing, end) in FORMATS.items():
        source = "".join(map(line, range(1, LINES + 1))) + closing
        files = SIZE // len(source) + 1
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "report")
            with path.open("w") as report:
                report.write(start)
                report.writelines(opening.format(index) + source for index in range(files))
                report.write(end)
            output = subprocess.check_output([sys.executable, "-c", READ, path])
        *totals, peak, seconds = json.loads(output)
        if totals != [files * LINES * tenths // 10 for tenths in (7, 2, 1)]:
            raise AssertionError(f"the totals of the {name} report are wrong")
        results[name] = peak / 1e6, seconds
    return results


if __name__ == "__main__":
    for name, (megabytes, seconds) in measure().items():
        print(f"100 MB of {name}: {megabytes:.0f} MB at the peak, {seconds:.1f} s")
