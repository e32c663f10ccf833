-- The steps and spans of one trace, with when each started.
-- @param record_id int[]  The trace's record, or those of several
SELECT step, depth, kind, name, ms_between(traces.start_ts, steps.start_ts) AS offset_ms, duration_ms, cause, counted_ms, error, record_id
FROM (SELECT * FROM trace_steps WHERE record_id IN ($record_id)) AS steps
JOIN (SELECT record_id, start_ts FROM traces WHERE record_id IN ($record_id)) AS traces USING (record_id)
ORDER BY record_id, step;
