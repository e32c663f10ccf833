-- Every group of traces that were slow together, in order of time.
SELECT stream, episode, start_ts, duration_ms, traces, clients, worst_ms, failed, cause, is_stall
FROM episodes
ORDER BY stream, episode;
