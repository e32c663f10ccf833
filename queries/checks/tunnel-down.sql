-- The proxy from the control plane to the cluster's network[, {culprit},] is broken.
-- @advice Check the proxy's agents, and that no failing webhook blocks their creation.
-- @part tunnel
-- @culprit_kind service
-- @impact degraded
-- @ignores startup shutdown
-- @min_records 2
-- @replaces webhook-down conversion-webhook-down apiservice-down kubelet-unreachable
-- @text No agent available | No backend available | proxy error from | failed to create connection to uds name
-- @text No SSH tunnels currently open | failed to find Session for client
-- @text ": dial unix | error dialing backend: dial unix
SELECT *, coalesce(nullif(regexp_extract(text, '(?:proxy error from |uds name: |dial unix )([^ ,]*[^ ,:])', 1), ''), 'Konnectivity') AS culprit,
       regexp_extract(text, 'while dialing ([^ ,]+)', 1) AS target
FROM matches
-- A call to an address on the network dials a socket only if it goes through a proxy.
WHERE text NOT LIKE '%dial unix%' OR text ~ '(https://[^ ]+"|error dialing backend): dial unix|uds name'
-- k3s reports any pod that is down as an error of its proxy, so there it takes a kubelet or several targets.
QUALIFY text NOT LIKE '%proxy error from%' OR target LIKE '%:10250' AND text !~ '/apis/|OpenAPI|webhook'
     OR min(nullif(target, '')) OVER (PARTITION BY run) <> max(target) OVER (PARTITION BY run);
