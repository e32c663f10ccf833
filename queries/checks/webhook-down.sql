-- An admission webhook[, {culprit},] cannot be called[: {detail}].
-- @advice Restore its pods, or remove its configuration if that blocks them.
-- @part admission_webhook
-- @culprit_kind webhook
-- @ignores shutdown
-- @text ailed calling webhook | failed calling admission webhook
WITH failures AS (
    SELECT *, regexp_extract(text, 'calling (?:admission )?webhook "([^"]+)"', 1) AS culprit,
           text ~ 'deadline exceeded|[Tt]imeout exceeded|i/o timeout|handshake timeout' AS is_timeout,
           text LIKE '%failing closed%' OR text LIKE '%Internal error occurred%' AS is_closed
    FROM matches
    -- A cancelled call means that the caller left.
    WHERE text NOT LIKE '%context canceled%'
)
-- A call that fails open at once harms no request. One that hangs holds up every write that it matches.
SELECT *, CASE WHEN is_closed THEN 'failing' END AS impact, CASE WHEN is_timeout THEN 'cluster' END AS scope,
       concat(coalesce(nullif(regexp_extract(text, 'connection refused|no endpoints available for service "[^"]*"|service "[^"]*" not found|no such host|no route to host|EOF'), ''),
                       CASE WHEN is_timeout THEN 'it does not answer in time' ELSE 'the call fails' END),
              CASE WHEN is_closed THEN ', so the writes that it matches are refused' ELSE ', so the writes that it matches go unchecked' END) AS detail,
       CASE WHEN is_closed THEN 2 ELSE 1 END AS weight
FROM failures;
