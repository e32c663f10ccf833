-- An admission webhook[, {culprit},] answers late, which delays the writes that it matches[: they took up to {detail}].
-- @advice Scale the webhook up, or narrow its rules and its timeout.
-- @part admission_latency
-- @culprit_kind webhook
-- @impact degraded
-- @scope cluster
-- @min_records 2
-- @replaces webhook-down
-- @text Call mutating webhook | Call validating webhook
-- @also_from webhook_waits stalls
WITH names AS (
    -- The audit log lists the mutating webhooks that ran, but only a trace says which one was slow.
    SELECT run, regexp_extract(text, '[ ,]webhook:([^, ]+)', 1) AS name
    FROM matches
    GROUP BY run, name
    QUALIFY row_number() OVER (PARTITION BY run ORDER BY bool_and(text LIKE 'audited:%'), sum(records) DESC, name) = 1
),
answers AS (
    SELECT run, max(requests) AS answered
    FROM (SELECT run, sum(requests) AS requests FROM diagnosis.webhook_waits WHERE NOT is_failed GROUP BY run, source)
    GROUP BY run
)
SELECT run, stream, 'webhook ' || source AS source, record_id, start_ts, end_ts, client, requests AS records, nullif(name, '') AS culprit,
       CASE WHEN NOT is_failed THEN requests END AS slow_requests, concat(round(mean_ms / 1000, 1), 's') AS detail, mean_ms AS weight,
       CASE WHEN webhook_ms < $blocking_ms_min THEN 'none' END AS impact
FROM diagnosis.webhook_waits
LEFT JOIN names USING (run)
-- A trace also counts the time of conversion webhooks, which are not admission.
WHERE source = 'waits' OR name IS NOT NULL
UNION ALL BY NAME
-- The calls that timed out belong here as long as more of them got their answer.
SELECT run, stream, source, record_id, start_ts, end_ts, client, records, failed_requests,
       regexp_extract(text, 'calling webhook "([^"]+)"', 1) AS culprit
FROM diagnosis.clues
JOIN answers USING (run)
WHERE text LIKE '%ailed calling webhook%deadline exceeded%'
QUALIFY answered > sum(records) OVER (PARTITION BY run)
UNION ALL BY NAME
-- With no latency annotations, the sign is that writes keep taking the same time while reads are fast.
SELECT run, stream, source, record_id, start_ts, end_ts, clients, records, slow_requests, 'inferred' AS basis,
       concat(round(worst_ms / 1000, 1), 's') AS detail
FROM diagnosis.stalls
WHERE waited_for = 'writes' AND worst_ms >= $blocking_ms_min AND phase = 'steady'
  AND run IN (SELECT run FROM diagnosis.sources WHERE reads > 0) AND run NOT IN (SELECT run FROM diagnosis.webhook_waits)
QUALIFY sum(records) OVER (PARTITION BY run) >= $even_writes_min AND max(worst_ms) OVER (PARTITION BY run) <= 1.5 * min(worst_ms) OVER (PARTITION BY run);
