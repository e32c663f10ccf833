-- An admission webhook[, {culprit},] answers late, which delays the writes that it matches[: they took up to {detail}].
-- @advice Scale the webhook up, or narrow its rules and its timeout.
-- @impact degraded
-- @scope cluster
-- @min_records 2
-- @text Call mutating webhook | Call validating webhook
-- @also_from slow_writes
WITH mentions AS (
    SELECT run, regexp_extract(text, '[ ,]webhook:([^, ]+)', 1) AS name, 2 AS certainty, records FROM matches
    UNION ALL
    -- The audit log lists the mutating webhooks that ran, but names a validating one only when it fails.
    SELECT run, json_get_str(attrs['mutation.webhook.admission.k8s.io/round_0_index_0'], 'webhook'), 1, 1
    FROM audit_events
    WHERE go_duration_ms(attrs['apiserver.latency.k8s.io/mutating-webhook']) >= 500
),
names AS (
    SELECT run, name
    FROM mentions
    GROUP BY run, name
    QUALIFY row_number() OVER (PARTITION BY run ORDER BY max(certainty) DESC, sum(records) DESC, name) = 1
)
-- A webhook that stays under a second slows its requests, but is not yet trouble.
SELECT slow_writes.*, requests AS records, name AS culprit, CASE WHEN NOT is_failed THEN requests END AS slow_requests,
       concat(round(waited_ms / requests / 1000, 1), 's') AS detail, waited_ms / requests AS weight,
       CASE WHEN webhook_ms < 1000 * requests THEN 'none' END AS impact
FROM slow_writes
LEFT JOIN names ON names.run = slow_writes.run
-- A trace also counts the time of conversion webhooks, which are not admission.
WHERE source = 'webhook waits' OR name IS NOT NULL;
