-- [{culprit} sent {detail}, and ]the API server refused requests with 429 because it had too many.
-- @advice Scale that client down, or give it a priority level of its own.
-- @basis inferred
-- @impact failing
-- @scope cluster
-- @min_records 10
-- @max_delay_seconds 2
-- @explains list-storm apiserver-starved etcd-slow
-- @text answered 429 | has received too many requests | Too many requests, please try again later | ) 429 [
WITH refusals AS (
    SELECT * FROM matches
    WHERE phase IN ('steady', 'warmup') AND text !~ 'disruption budget|initializing|shutting down|hasn''t been fully|not been ready'
),
busy_slots AS (
    SELECT DISTINCT run, slot FROM calls WHERE record_id IN (SELECT record_id FROM refusals)
),
traffic AS (
    SELECT calls.*, coalesce(regexp_replace(username, '^system:node:.*', 'system:node:*'), agent) AS sender,
           busy_slots.slot IS NOT NULL AS is_busy
    FROM calls
    LEFT JOIN busy_slots ON busy_slots.run = calls.run AND busy_slots.slot = calls.slot
    WHERE phase IN ('steady', 'warmup') AND calls.run IN (SELECT run FROM busy_slots)
),
lengths AS (
    SELECT run, max(slot_s) * count(DISTINCT CASE WHEN is_busy THEN slot END) AS busy_s,
           max(slot_s) * count(DISTINCT CASE WHEN NOT is_busy THEN slot END) AS quiet_s
    FROM traffic
    GROUP BY run
),
rates AS (
    SELECT traffic.run, sender, quiet_s,
           CASE WHEN count(DISTINCT client) > 2 THEN sender ELSE min(client) END AS culprit,
           1.0 * sum(requests) FILTER (WHERE is_busy) / busy_s AS busy_rate,
           coalesce(1.0 * sum(requests) FILTER (WHERE NOT is_busy) / nullif(quiet_s, 0), 0) AS quiet_rate,
           first_value(concat_ws(' ', verb, resource, 'in ' || namespace) ORDER BY requests DESC, record_id) FILTER (WHERE is_busy) AS request
    FROM traffic
    JOIN lengths ON lengths.run = traffic.run
    GROUP BY traffic.run, sender, busy_s, quiet_s
),
senders AS (
    SELECT run, culprit, quiet_s < 5 OR busy_rate >= 2 * quiet_rate AS has_risen,
           concat(CAST(ceil(busy_rate) AS BIGINT), CASE WHEN busy_rate > 1 THEN ' requests' ELSE ' request' END, ' a second',
                  CASE WHEN quiet_s >= 5 THEN concat(', up from ', round(quiet_rate, 1)) END, ', mostly ', request) AS detail
    FROM rates
    WHERE busy_rate IS NOT NULL
    QUALIFY row_number() OVER (PARTITION BY run ORDER BY busy_rate - quiet_rate DESC, sender) = 1
)
-- Queues also fill when something else is slow. Then nobody's rate rose.
SELECT refusals.*, culprit, detail
FROM refusals
LEFT JOIN senders ON senders.run = refusals.run
WHERE coalesce(has_risen, true);
