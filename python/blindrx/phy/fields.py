"""Reads one table of a link file, and names the field in every complaint."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from numbers import Integral
from typing import Any, TypeVar

T = TypeVar("T")


class Fields:
    """Values come out checked, and `settled` collects them with their defaults filled in."""

    def __init__(self, given: Mapping[str, Any], known: Collection[str], where: str = "") -> None:
        self._given = given
        self._where = where
        self.settled: dict[str, Any] = {}
        for key in given:
            if key not in known:
                close = get_close_matches(str(key).lower(), known, 1)
                hint = f"did you mean {close[0]!r}?" if close else f"known: {', '.join(known)}"
                raise self.error(f"unknown key {key!r}; {hint}")

    def __contains__(self, key: str) -> bool:
        return key in self._given

    def error(self, message: str) -> ValueError:
        return ValueError(self._where + message)

    def _value(self, key: str, default: Any) -> Any:
        if default is None and key not in self._given:
            raise self.error(f"{key} is missing")
        return self._given.get(key, default)

    def _check_integer(self, key: str, value: Any, low: int, high: int) -> int:
        if (
            not isinstance(value, Integral)
            or isinstance(value, bool)
            or not low <= int(value) <= high
        ):
            raise self.error(f"{key} must be a whole number from {low} to {high}, not {value!r}")
        return int(value)

    def integer(self, key: str, low: int, high: int, default: int | None = None) -> int:
        self.settled[key] = self._check_integer(key, self._value(key, default), low, high)
        return self.settled[key]

    def integers(self, key: str, low: int, high: int, most: int, default: int) -> list[int]:
        """One number, or a list of up to `most`."""
        value = self._value(key, default)
        values = value if isinstance(value, list | tuple) else [value]
        if not 1 <= len(values) <= most:
            raise self.error(f"{key} must list 1 to {most} values, not {len(values)}")
        self.settled[key] = [self._check_integer(key, each, low, high) for each in values]
        return self.settled[key]

    def choice(self, key: str, options: Collection[T], default: T | None = None) -> T:
        value = self._value(key, default)
        for option in options:
            if option == (value.lower() if isinstance(value, str) else value):
                self.settled[key] = option
                return option
        listed = ", ".join(str(option).lower() for option in options)
        raise self.error(f"{key} must be one of {listed}, not {value!r}")

    def flag(self, key: str) -> bool:
        return self.choice(key, (False, True), False)
