"""The values of a query's parameters, as the engine takes them."""

from collections.abc import Mapping, Sequence, Set
from datetime import date, datetime, time, timezone
from typing import Any, TypeAlias, cast

from ._errors import UsageError

Single: TypeAlias = bool | int | float | str | datetime | date | time | None
Value: TypeAlias = Single | Sequence[Single] | Set[Single]
Native: TypeAlias = bool | int | float | str | datetime | None


def as_native(parameters: Mapping[str, Value]) -> dict[str, Native | list[Native]]:
    def convert(name: str, value: Any) -> Native | list[Native]:
        # The arrays of NumPy and the series of pandas and Polars have one dimension.
        if isinstance(value, list | tuple | range | Set) or len(getattr(value, "shape", ())) == 1:
            return [_single(name, item) for item in value]
        return _single(name, value)

    return {name: convert(name, value) for name, value in parameters.items()}


def _single(name: str, value: object) -> Native:
    # NumPy gives its times as bare integers, so those are left to be refused.
    if type(value).__module__ == "numpy" and cast(Any, value).dtype.kind in "biuf":
        value = cast(Any, value).item()
    if isinstance(value, datetime):
        return value.replace(tzinfo=value.tzinfo or timezone.utc).astimezone(timezone.utc)
    if isinstance(value, date):
        return datetime.combine(value, time(), timezone.utc)
    if isinstance(value, time) and not value.utcoffset():
        return value.replace(tzinfo=None).isoformat()
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise UsageError(f"the parameter `{name}` does not fit in 64 bits")
    if value is None or isinstance(value, str | int | float):
        return value
    wanted = "text, a number, a bool, a time, None or a list of those"
    raise TypeError(f"the parameter `{name}` must be {wanted}, not {type(value).__name__}")
