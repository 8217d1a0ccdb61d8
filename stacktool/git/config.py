"""git's configuration, read once."""

from collections.abc import Iterator, Mapping

from stacktool.errors import UsageError
from stacktool.git.runner import Git

_FLAGS = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(
    ("false", "no", "off", ""), False
)


class Config(Mapping[str, str]):
    """The last value of each key. Sections and names are lower case, as git lists them."""

    def __init__(self, git: Git) -> None:
        self._values: dict[str, list[str]] = {}
        for entry in filter(None, git.run("config", "--list", "-z").split("\0")):
            key, has_value, value = entry.partition("\n")
            self._values.setdefault(key, []).append(value if has_value else "true")

    def __getitem__(self, key: str) -> str:
        return self._values[key][-1]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def every(self, key: str) -> list[str]:
        """Return all the values of a key that may be given several times."""
        return self._values.get(key, [])

    def flag(self, key: str) -> bool:
        """Read a key as git reads a boolean. A key that is not set is False."""
        value = self.get(key, "false")
        if value.removeprefix("-").isdecimal():
            return bool(int(value))
        if value.lower() not in _FLAGS:
            raise UsageError(
                f"git config {key} is {value!r}, which is neither true nor false",
                hint=f"Run `git config {key} true`, or `git config {key} false`.",
            )
        return _FLAGS[value.lower()]
