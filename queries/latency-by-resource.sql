-- Slow requests by verb and resource. Only those of 500 ms or more are logged.
SELECT verb, resource, count(*) AS requests, round(sum(duration_ms), 3) AS total_ms,
       median(duration_ms) AS median_ms, max(duration_ms) AS max_ms, count(error) AS failed
FROM traces
WHERE kind = 'request'
GROUP BY verb, resource
ORDER BY total_ms DESC, verb, resource;
