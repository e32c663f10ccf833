-- Each client's requests by resource: their rate, their p99 and how many failed.
--
-- The rate is over the whole time for which requests were logged, so runs of different lengths compare.
WITH groups AS (
    SELECT coalesce(impersonated_user, username, agent, client_ip) AS client, resource, count(*) AS requests,
           percentile_cont(duration_ms, 0.99) FILTER (WHERE NOT is_long_running) AS p99_ms,
           count(*) FILTER (WHERE status = 429) AS refused, count(*) FILTER (WHERE status >= 500) AS failed,
           count(*) FILTER (WHERE status IN (401, 403)) AS denied, count(*) FILTER (WHERE status = 409) AS conflicts
    FROM api_calls
    GROUP BY 1, resource
),
logged AS (
    SELECT greatest(sum(span_ms) / 1000, 1) AS span_s
    FROM (SELECT ms_between(min(ts), max(ts)) AS span_ms FROM api_calls GROUP BY run) AS runs
)
SELECT client, resource, requests, round(requests / span_s, 3) AS per_s, round(p99_ms, 3) AS p99_ms,
       refused, failed, denied, conflicts, round(span_s, 3) AS span_s
FROM groups CROSS JOIN logged
ORDER BY requests DESC, client, resource;
