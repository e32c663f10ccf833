"""Generates SQL statements whose answer is fully determined, each from a seed.

Text between `/*:` and `*/` is a comment to klogq and SQL to DuckDB. It spells out an order that
klogq promises without being asked, such as file order.
"""

import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")
Path = tuple[int, ...]
Column = tuple[str, str]  # Its SQL and its type.

COMMON = "line:int ts:time"
TABLES = {
    "lines": f"{COMMON} format:text message:text error:text pid:int source_line:int attrs['n']:text",
    "traces": f"{COMMON} verb:text agent:text duration_ms:float start_ts:time complete:bool",
    "requests": f"{COMMON} verb:text status:int duration_ms:float resource:text query:text",
    "trace_steps": f"{COMMON} step:int parent_step:int name:text cause:text duration_ms:float",
}
LITERALS = {
    "int": ["1", "0", "2", "3", "7", "12", "(-1)", "200", "429"],
    "float": [f"CAST({value} AS DOUBLE)" for value in (1.5, 0, 600, 1000, 2500.25, -3)],
    "text": ["'GET'", "'LIST'", "'klog'", "'PUT'", "''", "'pods'", "'7'", "'a_b'", "'é'"],
    "bool": ["true", "false"],
    "time": [f"TIMESTAMPTZ '2024-03-{day} 10:00:00'" for day in ("09", "10", "12", "20")],
}
SQL_TYPES = {
    "int": "BIGINT",
    "float": "DOUBLE",
    "text": "TEXT",
    "bool": "BOOLEAN",
    "time": "TIMESTAMPTZ",
}
PRINTED_TYPES = ["int", "text", "bool", "float"]
TYPES = ["int", "text", "int", "text", "bool", "float", "time"]
COMPARISONS = ["=", "<", ">", "<>", "<=", ">="]
INTERVALS = [
    f"INTERVAL '{text}'"
    for text in ("1 day", "2 seconds", "36 hours", "3 days", "1 month", "10 minutes")
]
LIKE_PATTERNS = ["'%e%'", "'G%'", "'%'", "'_E_'", "'%a_b%'", "''", "'%s'", "'GET'", "'%%T'"]
LIKE_PATTERNS += [
    r"'one\ntwo'",
    r"'%\n%'",
    r"'a\_b%' ESCAPE '\'",
    "'%!%' ESCAPE '!'",
    r"'%\%' ESCAPE ''",
]
REGEXES = [
    "'e'",
    r"'\\n'",
    "'^GET$'",
    "'^(GET|PUT)$'",
    "'.*'",
    "''",
    "'a_b|%'",
    r"'\d+'",
    "'^L'",
    "'s$'",
    r"'\.'",
    "'(?i)get'",
    r"'^one\\'",
    "'^$'",
]


@dataclass(frozen=True)
class Statement:
    sql: str
    is_ordered: bool
    # The parts that were generated, each of which shrinking can make trivial.
    parts: tuple[Path, ...]

    def for_duckdb(self) -> str:
        return re.sub(r"/\*:(.*?)\*/", r"\1", self.sql)


@dataclass(frozen=True)
class Source:
    """A FROM clause, and the keys of its order if it has one."""

    sql: str
    columns: list[Column]
    order: str | None = None


@dataclass(frozen=True)
class Query:
    """Its columns are c0, c1 and so on. `sort` holds its ORDER BY keys if they decide the order."""

    sql: str
    is_ordered: bool = False
    sort: list[str] = field(default_factory=list)


def part(
    method: Callable[Concatenate["Generator", P], R],
) -> Callable[Concatenate["Generator", P], R]:
    """Gives each call its own random numbers, so that changing one part leaves the others alone."""

    @wraps(method)
    def wrapper(self: "Generator", /, *args: P.args, **kwargs: P.kwargs) -> R:
        outer_path, outer_random = self.path, self.random
        self.calls[outer_path] = self.calls.get(outer_path, 0) + 1
        self.path = (*outer_path, self.calls[outer_path])
        if outer_random is None or self.path in self.trivial:
            self.random = None
        else:
            self.random = random.Random(f"{self.seed}{self.path}")
            self.parts.append(self.path)
        result = method(self, *args, **kwargs)
        self.path, self.random = outer_path, outer_random
        return result

    return wrapper


def generate(seed: int, trivial: frozenset[Path] = frozenset()) -> Statement:
    """The statement of a seed, in which the `trivial` parts take the first of every choice."""
    return Generator(seed, trivial).statement()


class Generator:
    def __init__(self, seed: int, trivial: frozenset[Path]) -> None:
        self.seed = seed
        self.trivial = trivial
        self.path: Path = ()
        self.random: random.Random | None = random.Random(seed)
        self.calls: dict[Path, int] = {}
        self.parts: list[Path] = []
        self.definitions: list[str] = []
        self.names = 0

    def pick(self, options: Sequence[T]) -> T:
        return self.random.choice(options) if self.random else options[0]

    def chance(self, share: float) -> bool:
        return self.random is not None and self.random.random() < share

    def name(self) -> str:
        self.names += 1
        return f"t{self.names}"

    def statement(self) -> Statement:
        types = [self.pick(PRINTED_TYPES) for _ in range(self.pick([1, 2, 3]))]
        query = self.query(types, self.pick([1, 2, 2]))
        return Statement("".join(self.definitions) + query.sql, query.is_ordered, tuple(self.parts))

    @part
    def query(self, types: list[str], depth: int) -> Query:
        if depth > 0 and self.chance(0.15):
            operator = self.pick(
                ["UNION ALL", "UNION", "EXCEPT", "INTERSECT", "EXCEPT ALL", "INTERSECT ALL"]
            )
            left, right = self.query(types, depth - 1), self.query(types, depth - 1)
            query = Query(f"({left.sql}) {operator} ({right.sql})")
        else:
            query = self.select(types, depth)
        return self.sort_and_limit(query, len(types))

    @part
    def sort_and_limit(self, query: Query, width: int) -> Query:
        sql, sort = query.sql, []
        if self.chance(0.35):
            ways = ["", " DESC", " NULLS FIRST", " DESC NULLS FIRST"]
            sort = [
                f"c{index}{self.pick(ways)}"
                for index in self.pick([range(width), range(width)[::-1]])
            ]
            sql = re.sub(r" /\*: ORDER BY [^*]*\*/$", "", sql) + f" ORDER BY {', '.join(sort)}"
        if (sort or query.is_ordered) and self.chance(0.4):
            sql += f" LIMIT {self.pick([3, 1, 0, 10])}{self.pick(['', '', ' OFFSET 2'])}"
        return Query(sql, bool(sort) or query.is_ordered, sort)

    @part
    def select(self, types: list[str], depth: int) -> Query:
        source = self.source(depth)
        where = self.where(source.columns, depth)
        shape = self.pick(["plain", "plain", "group", "group", "window", "distinct"])
        tail = ""
        if shape == "group":
            items, tail = self.grouping(types, source)
        elif shape == "window":
            items = [self.window(kind, source) for kind in types]
        else:
            items = [self.item(kind, source.columns, depth) for kind in types]
        is_ordered = source.order is not None and shape in ("plain", "window")
        if is_ordered:
            tail += f" /*: ORDER BY {source.order} */"
        listed = ", ".join(f"{item} AS c{index}" for index, item in enumerate(items))
        distinct = "DISTINCT " if shape == "distinct" else ""
        return Query(f"SELECT {distinct}{listed} FROM {source.sql}{where}{tail}", is_ordered)

    @part
    def item(self, kind: str, columns: list[Column], depth: int) -> str:
        if depth > 0 and self.chance(0.12):
            return (
                self.subquery_test(columns, depth)
                if kind == "bool"
                else self.scalar_subquery(kind, columns, depth)
            )
        return self.expr(kind, columns, 2)

    @part
    def source(self, depth: int) -> Source:
        left = self.table(depth)
        if depth == 0 or not self.chance(0.35):
            return left
        kind = self.pick(
            ["", "LEFT ", "RIGHT ", "FULL ", "SEMI ", "ANTI ", "CROSS ", "USING", "USING"]
        )
        if kind == "USING":
            return self.join_using(depth)
        right = self.table(depth)
        both = left.columns + right.columns
        if kind == "CROSS ":
            return Source(f"{left.sql} CROSS JOIN {right.sql}", both)
        key = self.pick(["int", "text"])
        on = f"{self.leaf(key, left.columns)} {self.pick(['=', '=', '=', '<'])} {self.leaf(key, right.columns)}"
        if self.chance(0.2):
            value, low = (self.leaf("time", side.columns) for side in (left, right))
            between = f"{value} BETWEEN {low} AND {low} + {self.pick(INTERVALS)}"
            on = self.pick([between, f"{on} AND {between}"])
        if self.chance(0.4):
            on += f" {self.pick(['AND', 'AND', 'OR'])} {self.expr('bool', both, 1)}"
        return Source(
            f"{left.sql} {kind}JOIN {right.sql} ON {on}",
            left.columns if kind in ("SEMI ", "ANTI ") else both,
        )

    @part
    def join_using(self, depth: int) -> Source:
        key = self.pick(["int", "text"])
        key_name = f"k{self.name()}"
        sql, columns = "", [(key_name, key)]
        for _ in range(self.pick([2, 2, 3])):
            name, other = self.name(), self.pick(TYPES)
            side = f"({self.query([key, other], depth - 1).sql}) {name}({key_name}, v)"
            sql += (
                f" {self.pick(['', 'LEFT ', 'RIGHT ', 'FULL '])}JOIN {side} USING ({key_name})"
                if sql
                else side
            )
            columns += [(f"{name}.{key_name}", key), (f"{name}.v", other)]
        return Source(sql, columns)

    @part
    def table(self, depth: int) -> Source:
        name = self.name()
        if depth == 0 or not self.chance(0.4):
            table = self.pick(list(TABLES))
            pairs = (column.split(":") for column in TABLES[table].split())
            order = f"{name}.record_id" + (f", {name}.step" if table == "trace_steps" else "")
            return Source(
                f"{table} {name}", [(f"{name}.{column}", kind) for column, kind in pairs], order
            )
        types = ["int", "text", self.pick(TYPES)]
        query = self.query(types, depth - 1)
        form = self.pick(["subquery", "subquery", "WITH", "VIEW", "TABLE"])
        if form == "subquery":
            sql = f"({query.sql}) {name}"
        elif form == "WITH":
            sql = f"(WITH w AS ({query.sql}) SELECT * FROM w) {name}"
        else:
            self.definitions.append(f"CREATE OR REPLACE {form} {form}_{name} AS {query.sql}; ")
            sql = f"{form}_{name} {name}"
        columns = [(f"{name}.c{index}", kind) for index, kind in enumerate(types)]
        return Source(sql, columns, ", ".join(f"{name}.{key}" for key in query.sort) or None)

    @part
    def where(self, columns: list[Column], depth: int) -> str:
        if depth > 0 and self.chance(0.3):
            test = self.subquery_test(columns, depth)
            shape = self.pick(
                ["{0}", "{0}", "NOT ({0})", "{0} OR {1}", "{0} AND {1}", "({0}) IS NULL"]
            )
            return " WHERE " + shape.format(test, self.expr("bool", columns, 1))
        return (
            f" WHERE {self.expr('bool', columns, self.pick([1, 2, 3]))}" if self.chance(0.5) else ""
        )

    @part
    def correlated(self, outer: list[Column], depth: int) -> Source:
        """A table with a WHERE that may refer to the outer row."""
        inner = self.table(depth - 1)
        # A subquery has to qualify a USING column of the outer query.
        outer = [column for column in outer if "." in column[0]]
        tests = []
        if self.chance(0.6):
            key = self.pick(["int", "text"])
            tests.append(
                f"{self.leaf(key, inner.columns)} {self.pick(['=', '=', '=', '<'])} {self.leaf(key, outer)}"
            )
        if self.chance(0.5):
            tests.append(self.expr("bool", inner.columns, 1))
        return Source(
            inner.sql + (" WHERE " + " AND ".join(tests) if tests else ""),
            inner.columns,
            inner.order,
        )

    @part
    def subquery_test(self, outer: list[Column], depth: int) -> str:
        kind = self.pick(["int", "text"])
        value = self.expr(kind, outer, self.pick([0, 0, 1]))
        form = self.pick(["IN", "NOT IN", "EXISTS", "NOT EXISTS", "scalar", "quantified"])
        if form == "scalar":
            return f"{value} {self.pick(COMPARISONS)} {self.scalar_subquery(kind, outer, depth)}"
        inner = self.correlated(outer, depth)
        if self.chance(0.25):
            having = self.pick(["", "", " HAVING count(*) > 1", " HAVING count(*) < 2"])
            groups = f" GROUP BY {self.column('int', inner.columns)}" if self.chance(0.3) else ""
            rows = f"SELECT {self.aggregate(kind, inner)} FROM {inner.sql}{groups}{having}"
        else:
            rows = f"SELECT {self.pick(['', '', 'DISTINCT '])}{self.expr(kind, inner.columns, 1)} FROM {inner.sql}"
        if "EXISTS" in form:
            return f"{form} ({rows}{self.pick(['', '', ' LIMIT 1', ' LIMIT 1 OFFSET 1', ' OFFSET 3'])})"
        if form == "quantified":
            form = f"{self.pick(COMPARISONS)} {self.pick(['ANY', 'ALL'])}"
        return f"{value} {form} ({rows})"

    @part
    def scalar_subquery(self, kind: str, outer: list[Column], depth: int) -> str:
        inner = self.correlated(outer, depth)
        return f"(SELECT {self.aggregate(kind, inner)} FROM {inner.sql})"

    @part
    def grouping(self, types: list[str], source: Source) -> tuple[list[str], str]:
        items, keys = [], []
        for kind in types:
            key = self.expr(kind, source.columns, 1)
            # A constant key could be read as a position.
            is_key = (
                self.chance(0.45)
                and any(column in key for column, _ in source.columns)
                and key not in keys
            )
            keys += [key] * is_key
            items.append(key if is_key else self.aggregate(kind, source))
        clause = (
            self.pick([" GROUP BY {}"] * 5 + [" GROUP BY ROLLUP ({})"]).format(", ".join(keys))
            if keys
            else ""
        )
        if self.chance(0.2):
            clause += f" HAVING {self.aggregate('int', source)} {self.pick(COMPARISONS)} {self.pick(LITERALS['int'])}"
        return items, clause

    @part
    def aggregate(self, kind: str, source: Source) -> str:
        value = self.expr(kind, source.columns, 1)
        number = self.expr("int", source.columns, 1)
        anything = self.expr(self.pick(TYPES), source.columns, 1)
        test = self.expr("bool", source.columns, 1)
        calls = {
            "int": [
                "count(*)",
                f"count({anything})",
                f"count(DISTINCT {anything})",
                f"sum({value})",
                f"sum(DISTINCT {value})",
                f"count_if({test})",
            ],
            "float": [f"avg({number})", f"median({number})", f"quantile_cont({number}, 0.25)"],
            "text": [f"string_agg({value}, '|' ORDER BY {value})"],
            "bool": [f"bool_and({value})", f"bool_or({value})"],
        }.get(kind, []) + [f"min({value})", f"max({value})"]
        if source.order:
            order = f" /*: ORDER BY {source.order} */"
            calls += [f"first({value}{order})", f"last({value}{order})"]
            calls += [f"string_agg({value}, ','{order})"] * (kind == "text")
        call = self.pick(calls) + (
            f" FILTER (WHERE {self.expr('bool', source.columns, 1)})" if self.chance(0.2) else ""
        )
        return f"CAST({call} AS BIGINT)" if call.startswith(("sum", "count_if")) else call

    @part
    def window(self, kind: str, source: Source) -> str:
        value = self.expr(kind, source.columns, 1)
        if not self.chance(0.7):
            return value
        partition = (
            f"PARTITION BY {self.column(self.pick(TYPES), source.columns)}"
            if self.chance(0.6)
            else ""
        )
        key = self.column("int", source.columns) + self.pick(["", " DESC", " NULLS FIRST"])
        totals = [f"min({value})", f"max({value})"] + [f"sum({value})", f"count({value})"] * (
            kind == "int"
        )
        number = self.expr("int", source.columns, 1)
        totals += [f"median({number})", f"quantile_cont({number}, 0.25)"] * (kind == "float")
        if source.order and self.chance(0.5):
            calls = [f"lag({value})", f"lead({value}, 2)"] + ["row_number()", "ntile(3)"] * (
                kind == "int"
            )
            order, frame = (
                self.pick([f"/*: ORDER BY {source.order} */", f"ORDER BY {key}, {source.order}"]),
                "",
            )
            if self.chance(0.5):
                calls = [
                    *totals,
                    f"first_value({value})",
                    f"last_value({value})",
                    f"nth_value({value}, 2)",
                ]
                frame = self.pick(
                    [
                        "ROWS 2 PRECEDING",
                        "ROWS BETWEEN 1 FOLLOWING AND 3 FOLLOWING",
                        "ROWS UNBOUNDED PRECEDING",
                        "ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING",
                    ]
                )
        elif self.chance(0.6):
            calls, order = totals + ["rank()", "dense_rank()"] * (kind == "int"), f"ORDER BY {key}"
            frame = self.pick(
                ["", "", "RANGE BETWEEN 2 PRECEDING AND 1 FOLLOWING", "GROUPS 1 PRECEDING"]
            )
        else:
            calls, order, frame = totals, "", ""
        call = f"{self.pick(calls)} OVER ({partition} {order} {frame})"
        return f"CAST({call} AS BIGINT)" if kind == "int" else call

    def column(self, kind: str, columns: list[Column]) -> str:
        fitting = [column for column, its_kind in columns if its_kind == kind]
        return self.pick(fitting) if fitting else f"CAST(NULL AS {SQL_TYPES[kind]})"

    @part
    def leaf(self, kind: str, columns: list[Column]) -> str:
        has_column = any(its_kind == kind for _, its_kind in columns)
        return (
            self.column(kind, columns)
            if has_column and not self.chance(0.15)
            else self.literal(kind)
        )

    def literal(self, kind: str) -> str:
        return (
            f"CAST(NULL AS {SQL_TYPES[kind]})" if self.chance(0.08) else self.pick(LITERALS[kind])
        )

    @part
    def expr(self, kind: str, columns: list[Column], depth: int) -> str:
        if depth == 0 or not self.chance(0.95 if kind == "bool" else 0.5):
            return self.leaf(kind, columns)
        other = self.pick(TYPES)
        template = self.pick(ANY_TYPE if self.chance(0.15) else TEMPLATES[kind])
        if kind in WARNED and self.chance(0.01):
            template = self.pick(WARNED[kind])
        repeated = self.leaf(other, columns)

        def fill(hole: re.Match[str]) -> str:
            match hole[1]:
                case "same" | "other":
                    return self.expr(kind if hole[1] == "same" else other, columns, depth - 1)
                case "repeated":
                    return repeated
                case "constant":
                    return self.literal(other)
                case "list":
                    return ", ".join(self.literal(other) for _ in range(self.pick([1, 2, 4, 5])))
                case word if word in WORDS:
                    return self.pick(WORDS[word])
                case word:
                    return self.expr(word, columns, depth - 1)

        return "(" + re.sub(r"{(\w+)}", fill, template) + ")"


WORDS = {
    "compare": COMPARISONS,
    "not": ["", "NOT "],
    "logic": ["AND", "OR"],
    "interval": INTERVALS,
    "like": LIKE_PATTERNS,
    "regex": REGEXES,
    "small": ["1", "2", "3", "7"],
    "unit": ["'day'", "'hour'", "'minute'", "'month'"],
    "zone": ["'Asia/Kolkata'", "'America/New_York'"],
    "path": ["'$.a.b[0]'", "'/a/b/0'", "'$.a.c'", "'b'"],
    "narrow": ["TINYINT", "SMALLINT", "INT", "DECIMAL(3, 1)"],
}
ANY_TYPE = [
    "coalesce({same}, {same})",
    "nullif({same}, {same})",
    "CASE WHEN {bool} THEN {same} ELSE {same} END",
    "CASE WHEN {bool} THEN {same} WHEN {bool} THEN {same} END",
    "CASE {other} WHEN {constant} THEN {same} ELSE {same} END",
    "if({bool}, {same}, {same})",
    "greatest({same}, {same})",
    "least({same}, {same})",
]
# These keep a documented result that is not DuckDB's, and must get a warning. They are rare, since
# the warning excuses the whole statement.
WARNED = {
    "int": ["CAST({float} / 7 AS BIGINT)"],
    "float": ["CAST({int} / {small} AS DOUBLE)"],
    "text": ["CAST({time} AS TEXT)", "substr({text}, -{small})"],
    "bool": [r"{text} LIKE 'a\_b%'"],
}
TEMPLATES = {
    "int": [
        "{int} + {int}",
        "{int} - {int}",
        "CAST({int} AS BIGINT) * {int}",
        "{int} // {small}",
        "{int} % {small}",
        "-{int}",
        "abs({int})",
        "{int} & {int}",
        "length({text})",
        "strpos({text}, {text})",
        "TRY_CAST({text} AS BIGINT)",
        "CAST({bool} AS BIGINT)",
        "CAST(floor({float}) AS BIGINT)",
        "CAST(TRY_CAST({int} AS TINYINT) AS BIGINT)",
        "hour({time})",
        "hour(time_bucket({interval}, {time} AT TIME ZONE {zone}))",
        "date_part({unit}, {time})",
    ],
    "float": [
        "{float} + {float}",
        "{float} * {int}",
        "{float} / 4",
        "CAST({int} AS DOUBLE)",
        "round({float})",
        "abs({float})",
        "ceil({float})",
        "epoch({time} - {time})",
    ],
    "text": [
        "{text} || {text}",
        "concat({text}, {text})",
        "lower({text})",
        "upper({text})",
        "left({text}, {int})",
        "right({text}, {small})",
        "substr({text}, {small}, {small})",
        "replace({text}, {text}, {text})",
        "split_part({text}, ' ', {small})",
        "trim({text})",
        "CAST({int} AS TEXT)",
        "CAST({bool} AS TEXT)",
        "regexp_extract({text}, {regex})",
        "regexp_replace({text}, {regex}, 'x')",
        "strftime({time}, '%m-%d %H:%M:%S.%f')",
        "CAST(CAST({time} AS DATE) AS TEXT)",
        "{text} || {int} + {int}",
        """'{"a": {"b": [' || {int} || ']}}' ->> {path}""",
    ],
    "time": [
        "{time} + {interval}",
        "{time} - {interval}",
        "date_trunc({unit}, {time})",
        "time_bucket({interval}, {time})",
        "CAST(CAST({time} AS DATE) AS TIMESTAMPTZ)",
    ],
    "bool": [
        "{other} {compare} {constant}",
        "{other} {compare} {other}",
        "{constant} {compare} {other}",
        "{bool} {logic} {bool}",
        "{bool} {logic} {bool}",
        "NOT {bool}",
        "{other} IS {not}NULL",
        "{other} IS {not}DISTINCT FROM {other}",
        "{bool} IS {not}TRUE",
        "{other} {not}IN ({list})",
        "{other} {not}IN ({other}, {list})",
        "{other} {not}BETWEEN {constant} AND {other}",
        "{repeated} {not}IN ({list}) {logic} {repeated} {not}IN ({list})",
        "{repeated} {compare} {constant} {logic} {constant} {compare} {repeated}",
        "{text} {not}LIKE {like}",
        "{text} {not}ILIKE {like}",
        "regexp_matches({text}, {regex})",
        "starts_with({text}, {text})",
        """'{"a": {"b": [7]}}' ->> {path} {compare} {text}""",
        "contains({text}, {text})",
        "{time} - {time} {compare} {interval}",
        "{time} - {time} {not}BETWEEN {interval} AND {interval}",
        "{int} {compare} {float}",
        "TRY_CAST({int} AS {narrow}) {compare} {small}",
        "CAST({int} AS BOOLEAN) {compare} {bool}",
        "CAST({time} AS DATE) {compare} DATE '2024-03-10'",
        "CAST(CAST({time} AS TIMESTAMP) AS TIME) {compare} TIME '10:00:30'",
        "list_contains([{list}], {other})",
    ],
}
