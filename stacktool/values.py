"""The base of every frozen value.

A dataclass takes a millisecond to define and a struct next to nothing, and a command defines
about a hundred of them before it can start.
"""

from typing import TYPE_CHECKING

from msgspec import Struct as Value
from msgspec import field
from msgspec.structs import asdict

if TYPE_CHECKING:
    # Under this name, type checkers hold the changes to the fields' own types.
    from dataclasses import replace
else:
    from msgspec.structs import replace

__all__ = ["Value", "asdict", "field", "replace"]
