-- Audit events cannot be delivered[ to {culprit}], so they are lost or hold requests up[: {detail}].
-- @advice Repair the audit log's file or webhook. Until then the audit log has holes.
-- @part audit
-- @culprit_kind service
-- @impact degraded
-- @ignores shutdown
-- @text Error in audit plugin | audit buffer queue blocked | failed to store audit event
SELECT *, coalesce(nullif(regexp_extract(text, 'Post "?(https?://[^"? ]+)', 1), ''), 'the audit plugin ' || nullif(regexp_extract(text, 'audit plugin ''([a-z]+)', 1), '')) AS culprit,
       nullif(regexp_extract(text, 'connection refused|no such host|no route to host|i/o timeout|deadline exceeded|permission denied'), '') AS detail,
       -- A webhook that is sent one event at a time is in blocking mode, in which every request waits for it.
       CASE WHEN text LIKE '%''webhook'' affecting 1 audit%' THEN 'cluster' END AS scope
FROM matches
WHERE text NOT LIKE '%audit backend shut down%';
