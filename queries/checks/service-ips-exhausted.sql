-- The Service range has no free address[. Most of its Services came from {culprit}].
-- @advice Delete unused Services, or add a ServiceCIDR.
-- @impact failing
-- @text failed to allocate a serviceIP | Failed to allocate a serviceIP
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
-- The allocator also says so just after a start, before it has read the addresses in use.
WHERE text LIKE '%range is full%' AND phase <> 'startup';
