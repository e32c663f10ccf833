-- Each time that a process started again within a stream, with the crash before it if any.
--
-- One process can hold several components, as in k3s and MicroK8s. Only one of them marks its starts.
WITH banners AS (
    SELECT record_id, stream, component, file, line, ts, message, severity = 'FATAL' AS is_crash,
           CASE
               WHEN message LIKE 'Version: v%' THEN 1
               WHEN message = 'Kubelet version' THEN 2
               WHEN message = 'Starting Kubernetes Scheduler' THEN 3
               WHEN message = 'Starting' THEN 5
               ELSE 4
           END AS program
    FROM lines
    WHERE message LIKE 'Version: v%' OR message = 'Kubelet version' OR message LIKE 'etcd Version: %'
       OR message = 'starting an etcd server' OR message = 'Starting Kubernetes Scheduler' OR severity = 'FATAL'
       OR message = 'Starting' AND source_file = 'controllermanager.go'
),
events AS (
    SELECT * FROM banners
    QUALIFY is_crash OR program = min(program) OVER (PARTITION BY stream)
),
starts AS (
    SELECT *,
           sum(CAST(NOT is_crash AS BIGINT)) OVER in_order AS start_number,
           max(CASE WHEN NOT is_crash THEN ts END) OVER before AS previous_ts,
           lag(CASE WHEN is_crash THEN left(message, 200) END) OVER in_order AS crash
    FROM events
    WINDOW in_order AS (PARTITION BY stream ORDER BY record_id ROWS UNBOUNDED PRECEDING),
           before AS (PARTITION BY stream ORDER BY record_id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
)
SELECT ts, component, round(ms_between(previous_ts, ts) / 1000, 3) AS since_last_start_s, crash, file, line
FROM starts
WHERE NOT is_crash AND (start_number > 1 OR crash IS NOT NULL)
ORDER BY record_id;
