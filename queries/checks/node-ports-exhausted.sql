-- The range of node ports is used up[. Most Services came from {culprit}].
-- @advice Delete unused NodePort and LoadBalancer Services, or widen the range.
-- @impact failing
-- @text failed to allocate a nodePort
WITH creators AS (
    SELECT run, min(client) AS culprit
    FROM calls
    WHERE resource = 'services' AND verb IN ('POST', 'DELETE') AND status < 300
    GROUP BY run, username
    QUALIFY row_number() OVER (PARTITION BY run ORDER BY sum(CASE verb WHEN 'POST' THEN requests ELSE -requests END) DESC, username) = 1
        AND sum(CASE verb WHEN 'POST' THEN requests ELSE -requests END) >= 5
)
SELECT matches.*, culprit
FROM matches
LEFT JOIN creators ON creators.run = matches.run
WHERE text LIKE '%range is full%';
