"""The ranges of the settings that several jobs share, and the means to check any setting."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

from pcaimage.errors import SettingError

METHODS = ("patches", "rows", "bands")
EFFORTS = ("fast", "default", "best")
DEFAULT_PATCH = 8
LARGEST_PATCH = 32
ABOVE_ZERO = math.ulp(0)


class Span(NamedTuple):
    kind: type
    low: float
    high: float
    wording: str

    def checked(self, name: str, value: Any) -> Any:
        """The value as a Python number: arithmetic on NumPy's small integers would wrap."""
        if isinstance(value, self.kind):
            plain = int(value) if isinstance(value, Integral) else float(value)  # type: ignore[arg-type]
            if self.low <= plain <= self.high:
                return plain
        raise SettingError(f"{name} must be {self.wording}, not {value!r}")


class Choice(NamedTuple):
    names: Sequence[str]

    def checked(self, name: str, value: Any) -> Any:
        if value not in self.names:
            raise SettingError(f"{name} must be one of {', '.join(self.names)}, not {value!r}")
        return value


Rules = dict[str, Span | Choice]

SHARED: Rules = {
    "k": Span(Integral, 1, math.inf, "a whole number, 1 or more"),
    "variance": Span(Real, ABOVE_ZERO, 1, "above 0 and at most 1"),
    "patch": Span(Integral, 1, LARGEST_PATCH, f"from 1 to {LARGEST_PATCH}"),
    "data_range": Span(Real, ABOVE_ZERO, 1e308, "above 0"),
    "method": Choice(METHODS),
    "effort": Choice(EFFORTS),
}


def checked(name: str, value: Any) -> Any:
    """One of the shared settings, or None."""
    return None if value is None else SHARED[name].checked(name, value)


def check_fields(settings: Any, own: Rules) -> None:
    """Check a frozen dataclass. A field may be None only where that is its default."""
    for name, rule in (SHARED | own).items():
        value = getattr(settings, name, None)
        if value is not None or getattr(type(settings), name, None) is not None:
            object.__setattr__(settings, name, rule.checked(name, value))


def allow_one(settings: Any, *names: str) -> None:
    given = [name for name in names if getattr(settings, name) is not None]
    if len(given) > 1:
        raise SettingError(f"{' and '.join(given)} conflict: give one of them")
