-- What the diagnosis found in each run: causes first, then their effects, then notes.
SELECT rank, role, cause, impact, start_ts, end_ts, summary, advice, culprit, explained_by, evidence, run, incident, culprit_kind, instance
FROM findings
ORDER BY run, rank;
