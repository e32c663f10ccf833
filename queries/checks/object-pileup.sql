-- Objects are created faster than they are deleted, by {culprit}: {detail}.
-- @advice Stop their creator, then delete them in batches.
-- @culprit_kind client
-- @basis inferred
-- @also_from creations
SELECT *, client AS culprit, created AS records, concat(created, ' ', resource, ' were created and ', deleted_by_all, ' deleted') AS detail,
       CASE WHEN created >= $harmful_pile_objects_min AND ms_between(start_ts, end_ts) >= $install_ms_max THEN 'degraded' END AS impact
FROM diagnosis.creations
-- Any long log has many creations, so they must also come at one a second.
WHERE created >= $pile_objects_min AND 5 * deleted_by_all < created AND 1000 * created >= ms_between(start_ts, end_ts);
