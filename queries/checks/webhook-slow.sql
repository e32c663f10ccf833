-- An admission webhook[, {culprit},] answers late, which delays the writes that it matches[: they took up to {detail}].
-- @advice Scale the webhook up, or narrow its rules and its timeout.
-- @impact degraded
-- @scope cluster
-- @min_records 2
-- @replaces webhook-down
-- @text Call mutating webhook | Call validating webhook
-- @also_from slow_writes even_writes
WITH mentions AS (
    SELECT run, regexp_extract(text, '[ ,]webhook:([^, ]+)', 1) AS name, 2 AS certainty, records FROM matches
    UNION ALL
    -- The audit log lists the mutating webhooks that ran, but names a validating one only when it fails.
    SELECT run, regexp_extract(raw, '\\"webhook\\":\\"([^\\]+)', 1), 1, 1
    FROM lines
    WHERE contains(raw, 'latency.k8s.io/mutating-webhook')
      AND go_duration_ms(regexp_extract(raw, 'latency.k8s.io/mutating-webhook":"([^"]+)', 1)) >= 500
),
names AS (
    SELECT run, name
    FROM mentions
    GROUP BY run, name
    QUALIFY row_number() OVER (PARTITION BY run ORDER BY max(certainty) DESC, sum(records) DESC, name) = 1
)
-- A webhook that stays under a second slows its requests, but is not yet trouble.
SELECT slow_writes.run, source, record_id, start_ts, end_ts, client, requests AS records, nullif(name, '') AS culprit,
       CASE WHEN NOT is_failed THEN requests END AS slow_requests,
       concat(round(waited_ms / requests / 1000, 1), 's') AS detail, waited_ms / requests AS weight,
       CASE WHEN webhook_ms < 1000 * requests THEN 'none' END AS impact
FROM slow_writes
LEFT JOIN names ON names.run = slow_writes.run
-- A trace also counts the time of conversion webhooks, which are not admission.
WHERE source = 'webhook waits' OR name IS NOT NULL
UNION ALL BY NAME
-- The calls that timed out belong here as long as more of them got their answer.
SELECT clues.run, source, record_id, start_ts, end_ts, client, records, failed_requests,
       regexp_extract(text, 'calling webhook "([^"]+)"', 1) AS culprit
FROM clues
JOIN (SELECT run, sum(requests) AS answered FROM slow_writes WHERE NOT is_failed GROUP BY run, source) AS slow ON slow.run = clues.run
WHERE text LIKE '%ailed calling webhook%deadline exceeded%'
QUALIFY answered > sum(records) OVER (PARTITION BY clues.run, answered)
    AND row_number() OVER (PARTITION BY record_id ORDER BY answered DESC) = 1
UNION ALL BY NAME
-- With no latency annotations, the sign is that writes keep taking the same time while reads are fast.
SELECT run, source, record_id, start_ts, end_ts, clients, records, slow_requests, 'inferred' AS basis,
       concat(round(worst_ms / 1000, 1), 's') AS detail
FROM even_writes
WHERE phase = 'steady' AND run IN (SELECT run FROM calls WHERE verb = 'GET' AND NOT is_cached) AND run NOT IN (SELECT run FROM slow_writes)
QUALIFY sum(records) OVER (PARTITION BY run) >= 5 AND max(worst_ms) OVER (PARTITION BY run) <= 1.5 * min(worst_ms) OVER (PARTITION BY run);
