-- Every kind of message, with how often it was logged and an example.
SELECT count(*) AS records, severity, template,
       left(min(concat_ws(': ', nullif(message, 'Unhandled Error'), error)), 200) AS example
FROM lines
GROUP BY severity, template
ORDER BY records DESC, template, severity;
