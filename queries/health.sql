-- A verdict for each stream, worst first, with the figures behind it.
--
-- The verdict is that of its run, as `verdicts` explains. Logs of one run that do not overlap in time are judged apart.
-- A stream that is not an API server's gets NULL in place of OK or UNKNOWN.
SELECT CASE WHEN verdict IN ('FAILING', 'DEGRADED') OR is_api_server OR format = 'audit' THEN verdict END AS verdict,
       stream, stalls, stalled_ms, longest_stall_ms, worst_ms, traces, failed_traces, timeouts, failed_open, failed_closed,
       crashes, component, version, sources.first_ts, sources.last_ts, records, sources.run, sources.period, format,
       is_api_server, can_trace, longest_unnamed_ms
FROM diagnosis.sources
JOIN diagnosis.verdicts ON verdicts.run = sources.run AND verdicts.period = sources.period
WHERE records > unparsed
ORDER BY CASE verdict WHEN 'FAILING' THEN 1 WHEN 'DEGRADED' THEN 2 WHEN 'UNKNOWN' THEN 3 WHEN 'OK' THEN 4 END,
         longest_stall_ms DESC NULLS LAST, sources.first_record_id;
