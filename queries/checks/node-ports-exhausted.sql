-- The range of node ports is used up[. Most Services came from {culprit}].
-- @advice Delete unused NodePort and LoadBalancer Services, or widen the range.
-- @culprit_kind client
-- @impact failing
-- @text failed to allocate a nodePort
SELECT matches.*, creations.client AS culprit
FROM matches
LEFT JOIN diagnosis.creations ON creations.run = matches.run AND resource = 'services' AND is_foremost
WHERE text LIKE '%range is full%';
