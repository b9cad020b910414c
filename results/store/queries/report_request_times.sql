-- When each request in a part of a run was sent, had its first token, and ended, from the start of the run.
-- Sliced requests are left out, since their times are not on the wall clock.
SELECT sent_ms, sent_ms + ttft_ns / 1e6 AS first_token_ms, sent_ms + e2e_ns / 1e6 AS ended_ms
FROM (
  SELECT (julianday(sent) - julianday(started)) * 86400000 AS sent_ms, ttft_ns, e2e_ns
  FROM samples JOIN runs ON id = run_id
  WHERE run_id = :run_id AND NOT sliced
)
WHERE sent_ms BETWEEN :from_ms AND :to_ms
ORDER BY sent_ms
LIMIT 400
