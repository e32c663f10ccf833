-- A file system of the control plane is full or read-only[ ({culprit})].
-- @advice Free space on it, and leave etcd's own files alone.
-- @part disk
-- @culprit_kind setting
-- @impact failing
-- @scope cluster
-- @replaces audit-backend-down apiserver-crash apiserver-bad-config
-- @text no space left on device | read-only file system
SELECT *, coalesce(nullif(regexp_extract(text, '(?:write|open|mkdir|sync|fallocate|rename) (/[^ :"]+)', 1), ''), log) AS culprit
FROM matches
-- Linux gives the same errors for too many inotify watches, and for a plugin directory that is read-only by design.
WHERE text !~ 'inotify|[Ww]atch|flexvolume|volume/exec|cgroup|/proc/|/sys/';
