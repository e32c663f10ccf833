-- The network between etcd's members is slow or drops traffic[, on the way to {culprit}].
-- @advice Measure packet loss and round-trip time on the peer port, and check the firewall.
-- @scope cluster
-- @min_records 2
-- @explains etcd-slow etcd-leader-changes etcd-no-leader etcd-member-down apiserver-starved watch-cache-behind
-- @replaces etcd-slow
-- @text lost TCP streaming connection | lost the TCP streaming connection | prober detected unhealthy status
-- @text health check for peer | peer became inactive | failed to reach the peer URL | on stream M
-- @text sending buffer is full | possibly due to connection lost
SELECT *, nullif(regexp_extract(text, '(?:peer-id":"|remote-member-id":"|peer |message to |failed to (?:read|dial|write) )([0-9a-f]{12,16})', 1), '') AS culprit
FROM matches
WHERE phase IN ('steady', 'warmup')
  AND (text LIKE '%i/o timeout%'
       -- A buffer also fills, and a connection is also lost, when the peer has stopped.
       OR (text ~ 'sending buffer is full|due to connection lost' OR is_excerpt AND text LIKE '%streaming connection%')
          AND run NOT IN (SELECT run FROM clues WHERE text LIKE '%connection refused%' OR text ~ 'peer-active":false|EOF|mismatch'));
