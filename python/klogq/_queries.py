"""The list of saved queries."""

import warnings
from collections.abc import Iterable
from pathlib import Path

from ._errors import KlogqWarning


class Description(str):
    """What a saved query answers. `path` is its file, or None if it comes with klogq."""

    path: Path | None = None


def described(
    listing: Iterable[tuple[str, str, Path | None, str | None]],
) -> dict[str, Description]:
    """Leaves out each broken file, with a warning."""
    queries = {}
    for name, description, path, problem in listing:
        if problem is None:
            queries[name] = Description(description)
            queries[name].path = path
        else:
            warnings.warn(problem, KlogqWarning, stacklevel=3)
    return queries
