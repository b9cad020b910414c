-- One row for each shard of a job, in order: the result of its latest try, or NULL if that try has none.
WITH RECURSIVE shard_numbers (number) AS (
  SELECT 1
  UNION ALL
  SELECT number + 1 FROM shard_numbers
  WHERE number < (SELECT min(max(shards), :most_shards) FROM outcomes WHERE job = :job)
)
SELECT (SELECT result FROM outcomes WHERE job = :job AND shard = number ORDER BY started DESC, id) AS result
FROM shard_numbers
