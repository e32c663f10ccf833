"""Short statements about joins whose sides have columns of the same names.

The optimiser reasons about which columns are constant, equal, unique or sorted, and finds columns by
name. The statements of statements.py are too varied to give it many such facts at once. Here every
side has the columns k, v and s, and most sides are filtered, grouped or sorted.
"""

import random

from statements import Statement

TABLES = [
    "SELECT line AS k, pid AS v, format AS s FROM lines",
    "SELECT source_line AS k, line AS v, error AS s FROM lines",
    "SELECT line AS k, status AS v, verb AS s FROM requests",
    "SELECT line AS k, CAST(trunc(duration_ms) AS BIGINT) AS v, verb AS s FROM traces",
]
WITH_UNIQUE_KEY = [
    "SELECT k, count(*) AS v, min(s) AS s FROM ({}) t GROUP BY k",
    "SELECT k, k + 1 AS v, 'x' AS s FROM (SELECT DISTINCT k FROM ({}) t) u",
]
SIDES = [
    *WITH_UNIQUE_KEY * 5,
    "FROM ({}) t",
    "FROM ({}) t WHERE k < 9",
    "FROM ({}) t WHERE k = 2",
    "FROM ({}) t WHERE v = 1",
    "FROM ({}) t WHERE k = v",
    "FROM ({}) t WHERE s = 'GET'",
    "FROM ({}) t WHERE s IS NULL",
    "SELECT k, 7 AS v, 'GET' AS s FROM ({}) t WHERE k % 2 = 0",
    "SELECT k, k AS v, s FROM ({}) t",
    "SELECT k, coalesce(v, 1) AS v, coalesce(s, 'none') AS s FROM ({}) t",
    "SELECT min(k) AS k, count(*) AS v, s FROM ({}) t GROUP BY s",
    "SELECT min(k) AS k, count(*) AS v, max(s) AS s FROM ({}) t",
    "SELECT k, count(*) AS v, s FROM ({}) t WHERE k < 5 GROUP BY ROLLUP (s, k)",
    "SELECT k, count(*) AS v, upper(s) AS s FROM ({}) t GROUP BY k, upper(s)",
    "SELECT k, count(*) AS v, 'x' AS s FROM (SELECT k FROM ({}) t GROUP BY k, s) u GROUP BY k",
    "SELECT DISTINCT k, v, s FROM ({}) t",
    "SELECT k, CAST(dense_rank() OVER (ORDER BY k) AS BIGINT) AS v, s FROM ({}) t",
    "FROM ({}) t ORDER BY k, v, s LIMIT 12",
    "FROM ({0}) t WHERE k = 1 UNION ALL FROM ({0}) t WHERE k = 2",
]
MATCHES = [
    "a.k = b.k",
    "a.k = b.k",
    "a.k = b.v",
    "a.k = b.k AND a.s = b.s",
    "a.k = b.k AND a.v < b.v",
    "a.k > b.k + 9",
    "a.k BETWEEN b.k - 1 AND b.v",
    "a.s = b.s AND a.k > b.k AND a.k <= b.k + 2",
]
FILTERS = [
    *["true"] * 4,
    "{x}.k IS NULL",
    "{x}.s IS NOT NULL",
    "{x}.v = 1",
    "{x}.k < 9",
    "{x}.v IS DISTINCT FROM {y}.v",
    "coalesce({x}.k, 0) <> {y}.k",
    "{x}.s = 'GET' OR {y}.s IS NULL",
    "{x}.k > 3 OR {y}.k < 3",
]
RESULTS = [
    "SELECT {k} AS k, {v} AS v, {s} AS s {source}",
    *["SELECT DISTINCT {k} AS k, {v} AS v, {s} AS s {source}"] * 2,
    "SELECT {k} AS k, count({v}) AS v, min({s}) AS s {source} GROUP BY 1",
    "SELECT max({k}) AS k, count(*) AS v, {s} AS s {source} GROUP BY 3",
    "SELECT {k} AS k, count(*) AS v, {s} AS s {source} GROUP BY 1, 3",
    "SELECT CAST({k} AS BOOLEAN)::BIGINT AS k, count(*) AS v, {s} AS s {source} GROUP BY 1, 3",
    "SELECT {k} AS k, count(*) AS v, {s} AS s {source} GROUP BY ROLLUP ({s}, {k})",
    "SELECT {k} AS k, count(*) OVER (PARTITION BY {v}) AS v, {s} AS s {source}",
    "SELECT {k} AS k, count(*) OVER (ORDER BY {v}) AS v, {s} AS s {source}",
]


def side(rng: random.Random, depth: int) -> str:
    rows = join(rng, depth - 1) if depth and rng.random() < 0.4 else rng.choice(TABLES)
    return rng.choice(SIDES).format(rows)


def join(rng: random.Random, depth: int) -> str:
    pick = rng.choice
    kind = pick(["INNER", "LEFT", "LEFT", "RIGHT", "FULL"])
    source = f"FROM ({side(rng, depth)}) a {kind} JOIN ({side(rng, depth)}) b ON {pick(MATCHES)}"
    tables = "ab"
    if rng.random() < 0.3:
        source += f" {pick(['INNER', 'LEFT'])} JOIN ({side(rng, 0)}) c ON c.k = {pick('ab')}.k"
        tables += "c"
    x, y = rng.sample(tables, 2)
    source += " WHERE " + pick(FILTERS).format(x=x, y=y)
    k, v = (f"{pick(tables)}.{pick('kv')}" for _ in range(2))
    return pick(RESULTS).format(k=k, v=v, s=f"{pick(tables)}.s", source=source)


def generate(seed: int) -> Statement:
    """The statement of a seed. It is short, and so has no parts to shrink."""
    rng = random.Random(seed)
    keys = [f"{key}{rng.choice(['', ' DESC', ' NULLS FIRST'])}" for key in rng.sample("123", 3)]
    order = rng.choice(["", " ORDER BY {}", " ORDER BY {} LIMIT 3"]).format(", ".join(keys))
    return Statement(join(rng, 1) + order, is_ordered=bool(order), parts=())
