"""The questions of the race, in the language of each tool.

Each peer gets SQL or code written by hand for one log layout. It skips record assembly, year
inference and every other thing that the question at hand does not need.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Question:
    """A peer that has no text sits the question out."""

    klogq: str
    duckdb: str
    clickhouse: str = ""
    polars: str = ""


HEAD = r"^[IWEF]\d{4} "
TOTAL = r"\(total time: (\d+)ms\)"
STEP = r'---"([^"]*)".* (\d+)ms \('
KLOG = {
    "severities": Question(
        "select left(severity, 1), n from (select severity, count(*) n from lines group by 1)",
        f"select line[1], count(*) from log where regexp_matches(line, '{HEAD}') group by 1",
        "select left(line, 1) s, count() from log where s in ('I', 'W', 'E', 'F') group by s",
        "log.select(line.str.slice(0, 1)).filter(line.is_in(list('IWEF'))).group_by('line').len()",
    ),
    "needle": Question(
        "select count(*) from lines where message like '%Handler timeout%'",
        "select count(*) from log where contains(line, 'Handler timeout')",
        "select count() from log where line like '%Handler timeout%'",
        "log.filter(line.str.contains('Handler timeout', literal=True)).select(pl.len())",
    ),
    "noisy-sources": Question(
        "select source_file, count(*) from lines group by 1",
        r"select regexp_extract(line, '^[IWEF]\d{4} \S+ +\d+ ([^:]+):', 1) f, count(*) from log"
        " where line[1] <> 'T' group by f",
        "select substring(line, 31, position(line, ':', 31) - 31) f, count() from log"
        " where not startsWith(line, 'T') group by f",
        "log.filter(~line.str.starts_with('T'))"
        ".select(line.str.slice(30, 80).str.splitn(':', 2).struct[0].alias('f')).group_by('f').len()",
    ),
    "slow-resources": Question(
        "select resource, count(*), cast(floor(max(duration_ms)) as bigint) from traces"
        " where verb is not null group by 1",
        "select regexp_extract(line, ',resource:([^,]*),', 1), count(*),"
        f" max(regexp_extract(line, '{TOTAL}', 1)::bigint) from log"
        " where contains(line, ',verb:') group by 1",
        "select extract(line, ',resource:([^,]*),') r, count(),"
        " max(toInt64(extract(line, 'total time: ([0-9]+)ms'))) from log"
        " where line like '%,verb:%' group by r",
        "log.filter(line.str.contains(',verb:', literal=True))"
        ".group_by(line.str.extract(',resource:([^,]*),').alias('r'))"
        f".agg(pl.len(), line.str.extract(r'{TOTAL}').cast(pl.Int64).max())",
    ),
    "time-by-step": Question(
        "select name, count(*), cast(sum(duration_ms) as bigint) from trace_steps"
        " where kind = 'step' group by 1",
        f"select s.n, count(*), sum(s.d::bigint) from (select regexp_extract(line, '{STEP}',"
        " ['n', 'd']) s from log where contains(line, '---\"')) group by 1",
        'select extract(line, \'---"([^"]*)"\') n, count(),'
        " sum(toInt64(extract(line, ' ([0-9]+)ms [(]'))) from log where line like '%---\"%' group by n",
        "log.filter(line.str.contains('---\"', literal=True))"
        ".group_by(line.str.extract('---\"([^\"]*)\"').alias('n'))"
        r".agg(pl.len(), line.str.extract(r' (\d+)ms \(').cast(pl.Int64).sum())",
    ),
    "allocations": Question(
        "select namespace, count(*) from allocations group by 1",
        "select regexp_extract(line, 'service=\"([^/]*)/', 1), count(*) from log"
        " where contains(line, 'allocated clusterIPs') group by 1",
        "select extract(line, 'service=\"([^/]*)/') n, count() from log"
        " where line like '%allocated clusterIPs%' group by n",
        "log.filter(line.str.contains('allocated clusterIPs', literal=True))"
        ".group_by(line.str.extract('service=\"([^/]*)/')).len()",
    ),
}

DUCKDB_EXPORT = r"""
copy (
  select h.s, strptime('2026' || h.t, '%Y%m%d %H:%M:%S.%f'), h.p::int, h.f, h.l::int, h.m
  from (select regexp_extract(line, '^([IWEF])(\d+ \S+) +(\d+) ([^:]+):(\d+)\] (.*)',
                              ['s', 't', 'p', 'f', 'l', 'm']) h from log where line[1] <> 'T')
) to '{}/lines.parquet' (compression zstd)
"""

AUDIT = {
    "top-users": Question(
        "select username, count(*) from audit_events where username is not null group by 1",
        "select a.user.username u, count(*) from a where u <> '' group by 1",
        "select user.username u, count() from a where u <> '' group by u",
        "a.select(field('user', 'username')).drop_nulls().group_by('username').len()",
    ),
    "failures": Question(
        "select user_agent, status, count(*) from audit_events where status >= 500 group by 1, 2",
        "select userAgent, responseStatus.code c, count(*) from a where c >= 500 group by 1, 2",
        "select userAgent, responseStatus.code c, count() from a where c >= 500 group by 1, 2",
        "a.select('userAgent', field('responseStatus', 'code')).filter(pl.col('code') >= 500)"
        ".group_by('userAgent', 'code').len()",
    ),
    "by-resource": Question(
        "select resource, count(*) from audit_events where resource is not null group by 1",
        "select objectRef.resource r, count(*) from a where r <> '' group by 1",
        "select objectRef.resource r, count() from a where r <> '' group by r",
        "a.select(field('objectRef', 'resource')).drop_nulls().group_by('resource').len()",
    ),
    "who-deleted": Question(
        "select username, count(*) from audit_events"
        " where verb = 'DELETE' and object_name = 'doomed-2' group by 1",
        "select a.user.username, count(*) from a"
        " where verb = 'delete' and objectRef.name = 'doomed-2' group by 1",
        "select user.username u, count() from a"
        " where verb = 'delete' and objectRef.name = 'doomed-2' group by u",
        "a.filter(pl.col('verb') == 'delete', field('objectRef', 'name') == 'doomed-2')"
        ".group_by(field('user', 'username')).len()",
    ),
}

REQUEST_LOG = Question(
    "select priority_level, count(*) from requests where priority_level is not null group by 1",
    """select regexp_extract(line, ' apf_pl="([^"]+)"', 1) p, count(*) from log"""
    """ where contains(line, '"HTTP" verb=') and p <> '' group by 1""",
)
JSON_FORMAT = Question(
    "select source_file, count(*) from lines group by 1",
    r"""select regexp_extract(line, '"caller":"(?:[^"]*/)?([^"/]+):\d+"', 1), count(*)"""
    " from log group by 1",
)
CRI = Question(
    "select left(severity, 1), count(*) from lines group by 1",
    r"select line[41], count(*) from log where regexp_matches(line, ' F [IWEF]\d{4} ') group by 1",
)
