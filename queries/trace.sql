-- The steps and spans of one trace, with when each started.
-- @param record_id int  The trace's record
SELECT step, depth, kind, name, ms_between(traces.start_ts, steps.start_ts) AS offset_ms, duration_ms, cause, counted_ms, error
FROM (SELECT * FROM trace_steps WHERE record_id = $record_id) AS steps
JOIN (SELECT record_id, start_ts FROM traces WHERE record_id = $record_id) AS traces USING (record_id)
ORDER BY step;
