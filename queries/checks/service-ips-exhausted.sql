-- The Service range has no free address[. Most of its Services came from {culprit}].
-- @advice Delete unused Services, or add a ServiceCIDR.
-- @culprit_kind client
-- @impact failing
-- @ignores startup
-- @text failed to allocate a serviceIP | Failed to allocate a serviceIP
--
-- The allocator also says so just after a start, before it has read the addresses in use.
SELECT matches.*, creations.client AS culprit
FROM matches
LEFT JOIN diagnosis.creations ON creations.run = matches.run AND resource = 'services' AND is_foremost
WHERE text LIKE '%range is full%';
