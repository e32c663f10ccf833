-- The watch cache[ of {culprit}] is not ready or lags behind etcd, so lists and watches fail.
-- @advice Follow the inner error of the message. If there is none, restart the instance.
-- @part watch_cache
-- @culprit_kind object
-- @impact degraded
-- @ignores startup warmup shutdown
-- @min_records 5
-- @min_seconds 10
-- @text unexpected ListAndWatch error | Cache consistency check failed | Too large resource version | storage is (re)initializing
-- @text Terminating all watchers from cacher
SELECT *, coalesce(nullif(regexp_extract(text, '(?:cacher \(?|Failed to watch |failed to list |resource=")([^)": ]+)', 1), ''), url) AS culprit,
       -- Every change of a CRD ends its watchers.
       text LIKE '%Terminating all watchers%' AS is_faint
FROM matches
-- The server's own count of keys reports a version that is too large whenever etcd is too old to send progress notices.
WHERE text NOT LIKE '%Error getting keys%' AND text NOT LIKE '%etcdserver: %';
