-- The data of an etcd member[ ({culprit})] is damaged, or differs from that of its peers[: {detail}].
-- @advice Copy the data directory, then replace the member or restore a snapshot.
-- @impact failing
-- @scope cluster
-- @explains etcd-member-down etcd-unreachable etcd-no-leader etcd-leader-changes etcd-slow
-- @text crc mismatch | failed to recover v3 backend | recovering backend from snapshot error | failed to get all reachable pages
-- @text Was the raft log corrupted | found different hash values | etcdserver: corrupt cluster | "CORRUPT" | alarm CORRUPT
-- @text alarm:CORRUPT | found data inconsistency with peers | wal: max entry size limit exceeded | wal: snapshot not found
-- @text invalid freelist page | Page expected to be | database file does not match | failed to find database snapshot file
-- @text invalid page type | invalid page flags | cannot be repaired | wal: file not found
SELECT *, log AS culprit,
       nullif(regexp_extract(text, 'crc mismatch|failed to recover v3 backend from snapshot|failed to get all reachable pages|different hash values|corrupt cluster|invalid freelist page'), '') AS detail
FROM matches
WHERE text NOT LIKE '%disarm%';
