-- A controller[ ({culprit})] could not renew its lease in time, and exited.
-- @advice The API server was slow or away. Its log and the audit log would say why.
-- @role effect
-- @impact failing
-- @replaces process-exited
-- @text failed to renew lease | Failed to renew lease | eaderelection lost | leader election lost
SELECT *, nullif(regexp_extract(text, 'renew lease(?:"? lock=")? ?([^ :"]+)', 1), '') AS culprit
FROM matches
WHERE phase <> 'shutdown' AND text NOT LIKE '%context canceled%';
