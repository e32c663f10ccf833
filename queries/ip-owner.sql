-- The Service that was last given an IP, as of some time, in each cluster.
--
-- Releases are not logged, so it may have been deleted since.
-- @param ip text  The cluster IP
-- @param at timestamp = null  In UTC, with all of its second; without it, the end of the logs
SELECT namespace, service, ip, ts AS allocated_ts, run, stream
FROM allocations
JOIN (SELECT DISTINCT stream, period FROM files) AS periods USING (stream)
WHERE ip = $ip AND ($at IS NULL OR ts <= $at OR date_trunc('second', ts) = $at)
QUALIFY row_number() OVER (PARTITION BY run, period ORDER BY ts DESC, record_id DESC) = 1
ORDER BY record_id;
