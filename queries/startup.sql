-- The seconds from each start of the API server, or of another that serves, to its milestones.
--
-- No record says "ready". The allocation of default/kubernetes is the best stand-in, in a new cluster.
-- A start is the stream's first record, or else the record that names the version.
-- @param stream text = null  Only this stream
WITH events AS (
    SELECT record_id, stream, ts,
           CASE
               WHEN message LIKE 'Version: v%' THEN 'start'
               WHEN message LIKE 'Serving securely%' THEN 'serving'
               WHEN message LIKE 'Caches are synced%' THEN 'caches'
               ELSE 'priorities'
           END AS what
    FROM lines
    WHERE format <> 'audit'
      AND (message LIKE 'Version: v%' OR message LIKE 'Serving securely%' OR message LIKE 'Caches are synced%'
           OR message LIKE 'all system priority classes%')
    UNION ALL
    SELECT record_id, stream, ts, service
    FROM allocations
    WHERE (namespace = 'default' AND service = 'kubernetes') OR (namespace = 'kube-system' AND service = 'kube-dns')
),
numbered AS (
    SELECT *, sum(CAST(what = 'start' AS BIGINT)) OVER (PARTITION BY stream ORDER BY record_id ROWS UNBOUNDED PRECEDING) AS n
    FROM events
    WHERE ($stream IS NULL OR stream = $stream)
),
served AS (
    SELECT *, min(CASE WHEN what = 'serving' THEN ts END) OVER (PARTITION BY stream, n) AS serving
    FROM numbered
),
starts AS (
    SELECT stream, min(record_id) AS position, min(serving) AS serving,
           min(ts) FILTER (WHERE what = 'start') AS named,
           max(ts) FILTER (WHERE what = 'caches' AND ms_between(serving, ts) < 30000) AS caches,
           min(ts) FILTER (WHERE what = 'priorities') AS priorities,
           min(ts) FILTER (WHERE what = 'kubernetes') AS kubernetes,
           min(ts) FILTER (WHERE what = 'kube-dns') AS dns
    FROM served
    GROUP BY stream, n
),
timed AS (
    SELECT *, CASE WHEN named IS NULL OR ms_between(first_ts, named) < 5000 THEN first_ts ELSE named END AS started
    FROM starts
    JOIN (SELECT stream, min(first_ts) AS first_ts FROM files GROUP BY stream) AS streams USING (stream)
    WHERE serving IS NOT NULL
)
SELECT started AS start_ts,
       round(ms_between(started, serving) / 1000, 3) AS serving_s,
       round(ms_between(started, caches) / 1000, 3) AS caches_synced_s,
       round(ms_between(started, priorities) / 1000, 3) AS priority_classes_s,
       round(ms_between(started, kubernetes) / 1000, 3) AS kubernetes_service_s,
       round(ms_between(started, dns) / 1000, 3) AS kube_dns_s,
       stream
FROM timed
ORDER BY position;
