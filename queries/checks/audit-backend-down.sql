-- Audit events cannot be delivered[ by the {culprit} plugin], so they are lost or hold requests up.
-- @advice Repair the audit log's file or webhook. Until then the audit log has holes.
-- @impact degraded
-- @text Error in audit plugin | audit buffer queue blocked | failed to store audit event
SELECT *, nullif(regexp_extract(text, 'audit plugin ''([a-z]+)''', 1), '') AS culprit
FROM matches
WHERE phase <> 'shutdown' AND text NOT LIKE '%audit backend shut down%';
