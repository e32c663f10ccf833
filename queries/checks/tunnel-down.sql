-- The proxy from the control plane to the cluster's network[, {culprit},] is broken.
-- @advice Check the proxy's agents, and that no failing webhook blocks their creation.
-- @impact degraded
-- @min_records 2
-- @explains webhook-down conversion-webhook-down apiservice-down kubelet-unreachable
-- @replaces webhook-down conversion-webhook-down apiservice-down kubelet-unreachable
-- @text No agent available | No backend available | proxy error from | failed to create connection to uds name
-- @text No SSH tunnels currently open | failed to find Session for client
SELECT *, coalesce(nullif(regexp_extract(text, '(?:proxy error from |uds name: )([^ ,]+)', 1), ''), 'Konnectivity') AS culprit
FROM matches
-- k3s reports any pod that is down as an error of its proxy, so there it takes several targets.
WHERE phase IN ('steady', 'warmup')
QUALIFY text NOT LIKE '%proxy error from%' OR text LIKE '%:10250%'
     OR min(regexp_extract(text, 'while dialing ([^ ,]+)', 1)) OVER (PARTITION BY run) <> max(regexp_extract(text, 'while dialing ([^ ,]+)', 1)) OVER (PARTITION BY run);
