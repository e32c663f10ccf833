"""The rows that a query gave."""

from typing import TYPE_CHECKING

from . import _native
from ._display import block, markup, plain
from ._plot import plot

if TYPE_CHECKING:
    import matplotlib.axes
    import pandas
    import polars
    import pyarrow

ROWS_SHOWN = 20
HTML_CELL_WIDTH = 200
TEXT_CELL_WIDTH = 40


class Result:
    """The rows of a query, in Arrow's format.

    Any library that knows the Arrow PyCapsule interface takes them with no copy, as often as it
    likes. DuckDB finds a result by the name of its variable: `duckdb.sql("FROM result")`.
    """

    def __init__(self, rows: _native.Rows) -> None:
        self._rows = rows

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return [name for name, _ in self._rows.columns()]

    def __len__(self) -> int:
        return len(self._rows)

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        """Returns the rows as they are. The interface leaves any cast to the caller."""
        return self._rows.stream()

    def to_arrow(self) -> "pyarrow.Table":
        """Returns the rows as a table of pyarrow, with no copy."""
        import pyarrow

        return pyarrow.table(self)

    def to_polars(self) -> "polars.DataFrame":
        """Returns the rows as a frame of Polars."""
        import polars

        return polars.DataFrame(self)

    def to_pandas(self) -> "pandas.DataFrame":
        """Returns the rows as a frame of pandas, by way of pyarrow.

        A map becomes a dict. Integers with NULLs become `Int64`, since a float would change an id.
        """
        import pandas
        import pyarrow

        table = self.to_arrow()
        fields = [field.with_type(_without_views(field.type)) for field in table.schema]
        frame = table.cast(pyarrow.schema(fields)).to_pandas(maps_as_pydicts="lossy")
        for index, column in enumerate(table.columns):
            if column.type == pyarrow.int64() and column.null_count:
                frame.isetitem(index, column.to_pandas(types_mapper=lambda _: pandas.Int64Dtype()))
        return frame

    def plot(self, ax: "matplotlib.axes.Axes | None" = None) -> "matplotlib.axes.Axes":
        """Draws the rows with matplotlib, on `ax` or in a new figure, and returns the first axes.

        If the first column is a time, there is a line for each column of numbers and each value of
        the columns of text. Otherwise each row is a bar. In a new figure, each column of numbers
        has axes of its own.
        """
        return plot(self._rows.chart(), ax)

    def __repr__(self) -> str:
        def cell(text: str | None) -> str:
            return "NULL" if text is None else plain(text, TEXT_CELL_WIDTH)

        rows = [list(map(cell, self.columns))]
        rows += [list(map(cell, row)) for row in self._rows.head(ROWS_SHOWN)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([*lines, self._footer()])

    def _repr_html_(self) -> str:
        sides = ["right" if is_number else "left" for _, is_number in self._rows.columns()]

        def line(tag: str, texts: list[str] | list[str | None]) -> str:
            cells = ("<i>NULL</i>" if t is None else markup(t, HTML_CELL_WIDTH) for t in texts)
            return "".join(
                f'<{tag} style="text-align: {side}">{cell}</{tag}>'
                for side, cell in zip(sides, cells, strict=True)
            )

        head = f"<thead><tr>{line('th', self.columns)}</tr></thead>"
        body = "".join(f"<tr>{line('td', row)}</tr>" for row in self._rows.head(ROWS_SHOWN))
        return block(f"<table>{head}<tbody>{body}</tbody></table><p>{self._footer()}</p>")

    def _footer(self) -> str:
        rows = "1 row" if len(self) == 1 else f"{len(self):,} rows"
        return rows if len(self) <= ROWS_SHOWN else f"The first {ROWS_SHOWN} of {rows}"


def _without_views(of_type: "pyarrow.DataType") -> "pyarrow.DataType":
    """pyarrow cannot convert a string view to pandas inside any other type."""
    import pyarrow

    if pyarrow.types.is_string_view(of_type):
        return pyarrow.large_string()
    if pyarrow.types.is_map(of_type):
        return pyarrow.map_(_without_views(of_type.key_type), _without_views(of_type.item_type))
    if pyarrow.types.is_binary_view(of_type):
        return pyarrow.large_binary()
    if pyarrow.types.is_dictionary(of_type):
        values = _without_views(of_type.value_type)
        return pyarrow.dictionary(pyarrow.int64(), values, of_type.ordered)
    if isinstance(of_type, pyarrow.ListType | pyarrow.LargeListType | pyarrow.FixedSizeListType):
        return pyarrow.large_list(_without_views(of_type.value_type))
    if pyarrow.types.is_struct(of_type):
        return pyarrow.struct([field.with_type(_without_views(field.type)) for field in of_type])
    return of_type
