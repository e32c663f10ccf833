-- What etcd logged during each stall, or within a second of it.
--
-- Both sides are spread over the minutes that they touch, so that the join is on equal keys.
-- @param stream text = null  Only this stream
WITH stalls AS (
    SELECT run, stream, episode, start_ts, duration_ms, start_ts - INTERVAL '1 second' AS since, end_ts + INTERVAL '1 second' AS until
    FROM episodes
    WHERE is_stall AND ($stream IS NULL OR stream = $stream)
),
stall_minutes AS (
    SELECT *, unnest(generate_series(to_unixtime(since) // 60, to_unixtime(until) // 60)) AS minute FROM stalls
),
event_minutes AS (
    SELECT run, kind, key, duration_ms, start_ts, ts,
           unnest(generate_series(greatest(to_unixtime(start_ts), to_unixtime(ts) - 86400) // 60, to_unixtime(ts) // 60)) AS minute
    FROM etcd_events
    WHERE ts IS NOT NULL
)
SELECT stall.episode, stall.start_ts, stall.duration_ms AS stall_ms, event.kind, count(*) AS events,
       max(event.duration_ms) AS worst_ms, min(event.key) AS example_key, stall.stream
FROM stall_minutes AS stall
JOIN event_minutes AS event ON event.run = stall.run AND event.minute = stall.minute
WHERE event.start_ts <= stall.until AND event.ts >= stall.since
  -- A pair that shares several minutes counts in the first.
  AND stall.minute = to_unixtime(greatest(event.start_ts, stall.since)) // 60
GROUP BY stall.stream, stall.episode, stall.start_ts, stall.duration_ms, event.kind
ORDER BY stall.stream, stall.episode, event.kind;
