-- A controller[ ({culprit})] could not renew its lease in time, and exited.
-- @advice Find what made the API server slow or kept it away at that time.
-- @without apiserver Its own log would help.
-- @without audit The audit log would show what became of the renewals.
-- @role effect
-- @part leases
-- @culprit_kind object
-- @impact failing
-- @ignores shutdown
-- @replaces process-exited
-- @text failed to renew lease | Failed to renew lease | eaderelection lost | leader election lost
SELECT *, nullif(regexp_extract(text, 'renew lease(?:"? lock=")? ?([^ :"]+)', 1), '') AS culprit
FROM matches
WHERE text NOT LIKE '%context canceled%';
