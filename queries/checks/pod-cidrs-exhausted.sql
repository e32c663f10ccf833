-- {culprit} has no pod range left for a new node.
-- @advice Delete stale Nodes, or widen the cluster's range.
-- @impact failing
-- @text no remaining CIDRs left to allocate | CIDRNotAvailable
SELECT *, 'The cluster CIDR' AS culprit
FROM matches;
