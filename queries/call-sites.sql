-- The source lines that logged in some streams of a component but not in all, rarest first.
WITH sites AS (
    SELECT component, severity, source_file, source_line, stream, count(*) AS records
    FROM lines
    WHERE source_file IS NOT NULL
    GROUP BY component, severity, source_file, source_line, stream
),
ranked AS (
    SELECT *, dense_rank() OVER (PARTITION BY component ORDER BY stream) AS stream_number FROM sites
),
counted AS (
    SELECT *, max(stream_number) OVER (PARTITION BY component) AS of_streams FROM ranked
)
SELECT severity, source_file, source_line, count(*) AS streams, of_streams, sum(records) AS records,
       min(stream) AS first_stream, component
FROM counted
GROUP BY component, severity, source_file, source_line, of_streams
HAVING count(*) < of_streams
ORDER BY streams, component, source_file, source_line, severity;
