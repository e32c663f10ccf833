-- Leases acquired and lost, from the logs of the components that hold them.
SELECT ts,
       CASE
           WHEN message ILIKE 'successfully acquired%' THEN 'acquired'
           WHEN message ILIKE 'failed to renew%' THEN 'lost'
           ELSE 'exited'
       END AS event,
       coalesce(attrs['lock'], regexp_match(message, ' lease ([^ :]+)')[1]) AS lease,
       coalesce(error, regexp_match(message, ' lease [^ :]+: (.*)')[1]) AS error,
       component, file, line
FROM lines
WHERE message LIKE '_uccessfully acquired lease%' OR message LIKE '_ailed to renew lease%'
   OR message LIKE '_eaderelection lost%' OR message LIKE '%_eader election lost%'
ORDER BY record_id;
