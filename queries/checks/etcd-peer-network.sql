-- The network between etcd's members is slow or drops traffic[, on the way to {culprit}].
-- @advice Measure packet loss and round-trip time on the peer port, and check the firewall.
-- @part etcd_network
-- @culprit_kind etcd_member
-- @scope cluster
-- @ignores startup shutdown
-- @min_records 2
-- @replaces etcd-slow
-- @text lost TCP streaming connection | lost the TCP streaming connection | prober detected unhealthy status
-- @text health check for peer | peer became inactive | failed to reach the peer URL | on stream M
-- @text sending buffer is full | possibly due to connection lost
WITH signs AS (
    SELECT *, nullif(regexp_extract(text, '(?:peer-id":"|remote-member-id":"|peer |message to |failed to (?:read|dial|write) )([0-9a-f]{12,16})', 1), '') AS peer,
           -- A member that has lost several peers is the one that is cut off.
           min(peer) OVER (PARTITION BY stream) <> max(peer) OVER (PARTITION BY stream) AS is_cut_off
    FROM matches
    WHERE text LIKE '%i/o timeout%'
       -- A buffer also fills, and a connection is also lost, when the peer has stopped.
       OR text ~ 'sending buffer is full|due to connection lost|streaming connection'
          AND run NOT IN (SELECT run FROM diagnosis.clues WHERE text ~ 'connection refused|peer-active":false|EOF|mismatch')
)
SELECT signs.*, coalesce(CASE WHEN is_cut_off THEN member_id END, peer) AS culprit, culprit AS instance,
       text !~ 'i/o timeout|sending buffer is full|due to connection lost' AS is_faint
FROM signs
JOIN (SELECT stream, member_id FROM diagnosis.sources) AS members USING (stream);
