-- Warnings and errors by the source line that logged them.
SELECT count(*) AS records, severity, source_file, source_line, min(left(message, 200)) AS example
FROM lines
WHERE severity IN ('WARNING', 'ERROR', 'FATAL')
GROUP BY severity, source_file, source_line
ORDER BY records DESC, severity, source_file, source_line;
