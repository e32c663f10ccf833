-- An object is rewritten in a loop, {culprit}[: {detail}].
-- @advice Pause one writer, and settle which of them owns the field.
-- @basis inferred
-- @min_records 20
-- @text the object has been modified
-- @also_from calls
WITH writes AS (
    SELECT *, concat(resource, ' ', namespace || '/', object_name, ' ' || subresource) AS culprit,
           CASE WHEN status = 409 THEN requests ELSE 0 END AS conflicts
    FROM calls
    WHERE verb IN ('PUT', 'PATCH', 'APPLY') AND object_name IS NOT NULL AND (status < 300 OR status = 409) AND phase = 'steady'
),
slots AS (
    SELECT *, sum(requests) OVER same_slot AS slot_writes, sum(conflicts) OVER same_slot AS slot_conflicts,
           ms_between(min(start_ts) OVER same_slot, max(end_ts) OVER same_slot) / 1000 AS busy_s
    FROM writes
    WINDOW same_slot AS (PARTITION BY run, culprit, slot)
),
writers AS (
    SELECT run, culprit, coalesce(username, agent) AS writer, sum(requests) AS writes, sum(conflicts) AS conflicts,
           min(record_id) AS record_id, min(start_ts) AS start_ts, max(end_ts) AS end_ts,
           count(DISTINCT slot) AS slots, min(slot) AS first_slot, max(slot) AS last_slot
    FROM slots
    WHERE slot_writes >= 3 * greatest(busy_s, 1) OR slot_conflicts >= 10
    GROUP BY 1, 2, 3
),
-- A rollout also writes one object in bursts, but with pauses between them.
objects AS (
    SELECT run, culprit, sum(writes) AS records, sum(conflicts) AS conflicts, min(record_id) AS record_id, min(start_ts) AS start_ts,
           max(end_ts) AS end_ts, count(*) AS clients, max(writes) AS most_writes,
           array_to_string(array_slice(array_agg(writer ORDER BY writes DESC, writer), 1, 3), ' and ') AS names
    FROM writers
    JOIN (SELECT DISTINCT run, is_excerpt FROM streams) AS runs USING (run)
    GROUP BY run, culprit, is_excerpt
    HAVING sum(writes) >= 40 AND ms_between(min(start_ts), max(end_ts)) >= 10000 AND max(slots) >= 0.7 * (max(last_slot) - min(first_slot))
        OR sum(conflicts) >= 100 AND 5 * sum(conflicts) >= sum(writes)
        OR sum(conflicts) >= 4 AND is_excerpt
)
-- One writer that meets no conflict harms nobody yet.
SELECT run, start_ts, end_ts, record_id, records, culprit, clients, 'calls' AS source, 409 AS status,
       CASE WHEN 10 * conflicts >= records THEN conflicts END AS failed_requests,
       CASE WHEN most_writes <= 0.75 * records OR 10 * conflicts >= records THEN 'degraded' END AS impact,
       concat(names, ' wrote it ', records, ' times, with ', conflicts, ' conflicts') AS detail
FROM objects
UNION ALL BY NAME
SELECT run, start_ts, end_ts, record_id, records, 'stated' AS basis, 'degraded' AS impact,
       replace(regexp_extract(text, 'fulfilled on ([^ ]+ "[^"]+)"', 1), '"', '') AS culprit
FROM matches
WHERE (matches.records >= 10 OR is_excerpt) AND text NOT LIKE '%leases.coordination%' AND run NOT IN (SELECT run FROM calls)
QUALIFY sum(matches.records) OVER (PARTITION BY run, regexp_extract(text, 'fulfilled on ([^ ]+ "[^"]+)"', 1)) >= 4;
