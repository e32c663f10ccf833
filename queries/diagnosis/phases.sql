-- The times at which a process was starting or stopping, when errors are to be expected.
--
-- A span with no stream holds for the whole run, since every client sees the API server come and
-- go. `startup` lasts until it is ready, and `warmup` while controllers and extensions catch up.
-- Controllers may be up and failing for a while before the first start.
-- A start that never came to serve has no span, so its errors count.
-- @text starting an etcd server | etcd Version: | signal; shutting down | signal, shutting down
-- @text Caches are synced for client-ca | controller="client-ca | Unable to get configmap/
WITH shutdowns AS (
    SELECT run, stream, record_id, start_ts, true AS is_shutdown FROM messages
    WHERE text ~ 'Shutting down kubernetes service endpoint reconciler|ShutdownInitiated|Stopping kubelite'
    UNION ALL
    SELECT run, stream, record_id, start_ts, false FROM starts WHERE source = 'messages'
),
others AS (
    SELECT messages.run, messages.stream, start_ts,
           CASE
               WHEN text LIKE '%signal_ shutting down%' THEN 'stop'
               WHEN text LIKE '%Caches are synced%client-ca%' THEN 'ready'
               WHEN is_excerpt THEN NULL
               WHEN text LIKE '%starting an etcd server%' OR text LIKE '%etcd Version: %' OR text LIKE '%Unable to get configmap/%' THEN 'start'
               WHEN text LIKE '%Serving securely on%' AND writer = 'controller' THEN 'start'
           END AS event
    FROM messages
    JOIN streams ON streams.stream = messages.stream
    WHERE writer <> 'apiserver'
)
SELECT run, CAST(NULL AS TEXT) AS stream, phase,
       CASE WHEN is_restart THEN start_ts - INTERVAL '2 seconds' ELSE start_ts - INTERVAL '2 minutes' END AS start_ts,
       serving_ts + length AS end_ts
FROM starts, (VALUES ('startup', INTERVAL '5 seconds'), ('warmup', INTERVAL '25 seconds')) AS phases (phase, length)
WHERE serving_ts IS NOT NULL
UNION ALL
SELECT run, NULL, 'shutdown', start_ts, least(start_ts + INTERVAL '90 seconds', next_ts)
FROM (SELECT *, lead(start_ts) OVER (PARTITION BY stream ORDER BY record_id) AS next_ts FROM shutdowns)
WHERE is_shutdown
UNION ALL
SELECT run, stream, CASE event WHEN 'stop' THEN 'shutdown' ELSE 'startup' END,
       CASE event WHEN 'ready' THEN start_ts - INTERVAL '60 seconds' ELSE start_ts END,
       CASE event WHEN 'ready' THEN start_ts + INTERVAL '5 seconds' ELSE start_ts + INTERVAL '20 seconds' END
FROM others
WHERE event IS NOT NULL;
