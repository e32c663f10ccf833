-- Who ran exec, attach or port-forward on which pod, and with which command.
--
-- What was typed into an interactive shell is not logged. Most clients name the ports of a
-- port-forward only after the connection is made, so `ports` is often NULL.
SELECT start_ts, coalesce(impersonated_user, username, agent, client_ip) AS client, subresource AS kind, namespace,
       object_name AS pod, url_parameter(query, 'container') AS container,
       url_parameter(query, 'command') AS command, url_parameter(query, 'ports') AS ports,
       status, duration_ms, CASE WHEN impersonated_user IS NOT NULL THEN username END AS via, client_ip, file, line
FROM api_calls
WHERE resource = 'pods' AND subresource IN ('exec', 'attach', 'portforward')
ORDER BY start_ts, record_id;
