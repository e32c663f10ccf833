-- {culprit} has no pod range left for a new node.
-- @advice Delete stale Nodes, or widen the cluster's range.
-- @culprit_kind setting
-- @impact failing
-- @text no remaining CIDRs left to allocate
SELECT *, 'The cluster CIDR' AS culprit
FROM matches;
