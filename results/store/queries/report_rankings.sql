-- The rankings of the latest races of `tune` in a period, each from its best combination.
WITH races AS (
  SELECT id, started, (
    SELECT group_concat(name, char(31)) FROM (SELECT DISTINCT name FROM cases WHERE run_id = id)
  ) AS cases
  FROM runs
  WHERE command = 'tune' AND started BETWEEN :since AND :until
    AND EXISTS (SELECT 1 FROM rankings WHERE run_id = id AND is_chosen(:targets, label))
    AND EXISTS (SELECT 1 FROM cases WHERE run_id = id AND is_chosen(:cases, name))
  ORDER BY started DESC
  LIMIT :limit
)
SELECT id, started, 'tune' AS command, cases, label, standing, rounds, slowdown_pct, low, high, metric, value
FROM races JOIN rankings ON run_id = id
WHERE is_chosen(:targets, label)
ORDER BY started DESC, id, rank_no
