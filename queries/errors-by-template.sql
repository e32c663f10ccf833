-- Warnings and errors by template and innermost error, with what is already explained marked.
--
-- One template can wrap very different errors, so the innermost error, which is the text after the last
-- colon, is part of each group. A long example starts with it.
--
-- `noise` is logged by every healthy start. `webhook` and `timeout` are the several records of what
-- `webhook_failures` and `timeouts` count once. With `run`, `effect` marks the usual consequences of any
-- trouble, and `incident` the errors that came only while a cause of `findings` held. The rest is
-- `unexplained`, and comes first unless `run` is given.
-- @param stream text = null  Only this stream
-- @param run text = null  Only the control plane of this run, set against its findings
WITH kinds AS (
    SELECT severity, template, sum(records) AS records, min(start_ts) AS first_ts, max(end_ts) AS last_ts,
           min(record_id) AS record_id, min(text) AS text
    FROM diagnosis.templates
    WHERE ($stream IS NULL OR stream = $stream)
      AND ($run IS NULL OR run = $run AND coalesce(component, 'kube-apiserver') IN
           ('kube-apiserver', 'etcd', 'kube-controller-manager', 'kube-scheduler', 'kubelite', 'k3s', 'k0s', 'rke2'))
    -- Quoted names, paths and ids vary within one kind of error, and a single word is mostly a value.
    GROUP BY severity, template,
             CASE WHEN ending LIKE '% %' OR ending IN ('EOF', 'Unauthorized')
                  THEN regexp_replace(ending, '"[^"]*"|[^ ]*[/.=-][^ ]*', '', 'g') END
),
incident AS (
    SELECT min(start_ts) - INTERVAL '5 seconds' AS since, max(end_ts) + INTERVAL '30 seconds' AS until
    FROM findings
    WHERE $run IS NOT NULL AND run = $run AND role = 'cause'
),
sorted AS (
    SELECT *, CASE WHEN contains(text, ': ') THEN left(trim(substr_index(text, ': ', -1)), 200) END AS innermost_error,
           CASE
               WHEN regexp_matches(template, '^(Skipping API|Resetting endpoints|Failed to ensure lease exists|Unable to remove old endpoints)')
                AND text NOT LIKE '%etcdserver: %' THEN 'noise'
               WHEN text ~ 'createTransport failed.*(operation was canceled|use of closed network connection)' THEN 'noise'
               WHEN text ~ 'simple token is not cryptographically signed|Error removing old endpoints|Found stale data' THEN 'noise'
               WHEN template ~* '^(failed calling webhook|context canceled when calling webhook)' THEN 'webhook'
               WHEN text ~* '(post-timeout activity|timeout or abort while handling|http: Handler timeout)' THEN 'timeout'
               WHEN text ~ '^apiserver received an error that is not.*(context canceled|deadline exceeded)' THEN 'timeout'
               WHEN first_ts >= since AND last_ts <= until THEN 'incident'
               WHEN $run IS NOT NULL AND text ~* 'renew lease|leaderelection lost|resource lock|update lock|update lease|watch chan error|too old resource version|has been compacted|unable to sync caches' THEN 'effect'
               ELSE 'unexplained'
           END AS category
    FROM kinds, incident
)
SELECT category, records, severity, template,
       left(CASE WHEN length(text) > 100 AND innermost_error LIKE '% %' THEN concat(innermost_error, ' <- ', text) ELSE text END, 200) AS example,
       first_ts, record_id, innermost_error
FROM sorted
ORDER BY $run IS NULL AND category <> 'unexplained', severity <> 'FATAL', records DESC, record_id;
