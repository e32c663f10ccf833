-- One row for each stream that the diagnosis reads, with the role of the program that wrote it.
--
-- Where a run has logs of the control plane, those of workloads and kubelets are left out: their
-- errors quote the same texts, but are about other things.
--
-- An excerpt is a short paste in which the API server does not start. It has no quiet stretch to
-- compare with, and its file's name says little about which program wrote it.
WITH totals AS (
    SELECT run, stream, max(component) AS component, max(format) AS format, max(version) AS version,
           max(verbosity) AS verbosity, max(period) AS period, min(first_ts) AS first_ts, max(last_ts) AS last_ts,
           sum(records) AS records, sum(unparsed) AS unparsed, min(first_record_id) AS first_record_id
    FROM files
    WHERE records > 0
    GROUP BY run, stream
),
named AS (
    SELECT *,
           CASE
               WHEN format = 'audit' THEN 'audit'
               WHEN component = 'kube-apiserver' THEN 'apiserver'
               WHEN component = 'etcd' THEN 'etcd'
               WHEN component IN ('kube-controller-manager', 'kube-scheduler', 'cloud-controller-manager') THEN 'controller'
               WHEN component IN ('kubelite', 'k3s', 'k0s', 'rke2') THEN 'combined'
               WHEN component = 'kernel' OR stream LIKE '%dmesg%' OR stream LIKE '%kern.log%' THEN 'kernel'
               WHEN component IS NULL THEN 'unknown'
               ELSE 'other'
           END AS writer
    FROM totals
),
in_run AS (
    SELECT *,
           sum(records) OVER whole_run AS run_records,
           count(*) OVER whole_run AS run_streams,
           bool_or(writer IN ('apiserver', 'combined') AND version IS NOT NULL) OVER whole_run AS has_start,
           bool_or(writer IN ('audit', 'apiserver', 'etcd', 'controller', 'combined')) OVER whole_run AS has_control_plane
    FROM named
    WINDOW whole_run AS (PARTITION BY run)
)
SELECT run, stream, component, period, first_ts, last_ts, records, first_record_id,
       CASE WHEN starts_with(stream, run) THEN nullif(ltrim(substr(stream, length(run) + 1), '/#!'), '') ELSE stream END AS log,
       CASE
           WHEN run_records <= 300 AND run_streams = 1 AND version IS NULL AND writer NOT IN ('audit', 'apiserver') THEN 'unknown'
           ELSE writer
       END AS writer,
       run_records <= 300 AND NOT has_start AS is_excerpt,
       coalesce(verbosity >= 2 OR try_cast(split_part(version, '.', 2) AS INT) < 31, false) AS can_trace
FROM in_run
WHERE NOT has_control_plane OR run_records <= 300 OR writer <> 'other' AND (writer <> 'unknown' OR 2 * unparsed < records);
