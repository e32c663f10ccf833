"""SQL for Kubernetes control-plane logs.

    import klogq

    logs = klogq.open("bundle.tar.gz")
    logs.report()
    logs.sql("FROM api_calls WHERE status = $status", status=429).to_pandas()

It needs no other package. pandas, Polars, pyarrow and DuckDB all take its results.
"""

from . import _native
from ._errors import (
    DamagedInputWarning,
    Error,
    InputError,
    KlogqWarning,
    OutOfMemoryError,
    QueryError,
    UsageError,
)
from ._logs import Logs, open, queries
from ._queries import Description
from ._report import Finding, Report, Run
from ._result import Result

__version__: str = _native.VERSION

__all__ = [
    "DamagedInputWarning",
    "Description",
    "Error",
    "Finding",
    "InputError",
    "KlogqWarning",
    "Logs",
    "OutOfMemoryError",
    "QueryError",
    "Report",
    "Result",
    "Run",
    "UsageError",
    "open",
    "queries",
]
