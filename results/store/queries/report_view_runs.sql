-- The runs of a period that have something for one :view of the workloads: the latest for each command, targets and
-- cases. `cases` is a list of the cases that the view is about.
WITH candidates AS (
  SELECT id, started, command, (
    SELECT group_concat(name, char(31)) FROM cases
    WHERE run_id = id AND complete
      AND CASE :view
        WHEN 'turns' THEN name GLOB 'chat*' OR name GLOB 'agent*'
        WHEN 'age' THEN name GLOB '*:endurance' OR name GLOB '*:soak'
        WHEN 'throughput' THEN name GLOB '*@[cr][0-9]*'
        WHEN 'concurrency' THEN name GLOB '*@c[0-9]*'
        WHEN 'rate' THEN name GLOB '*@r[0-9]*'
        -- The case without a depth is the start of a curve over depth.
        ELSE name NOT GLOB '*@[cr][0-9]*'
      END
      AND is_chosen(:cases, name)
  ) AS cases
  FROM runs
  WHERE command IN ('run', 'import', 'compare', 'gate', 'track', 'capacity')
    AND id = coalesce(:run_id, id) AND started BETWEEN :since AND :until
    AND CASE :view
      WHEN 'threads' THEN
        EXISTS (SELECT 1 FROM targets WHERE run_id = id AND target_no > 0 AND params LIKE '%threads%')
        AND command IN ('run', 'import')
      WHEN 'depth' THEN EXISTS (SELECT 1 FROM cases WHERE run_id = id AND name GLOB '*@d[0-9]*')
      ELSE 1
    END
)
SELECT id, max(started) AS started, command, cases, (
  SELECT group_concat(target_label(name, params) || coalesce(model, '')) FROM targets
  WHERE run_id = id AND is_chosen(:targets, target_label(name, params))
) AS targets
FROM candidates
WHERE cases IS NOT NULL AND targets IS NOT NULL
  -- `track` begins by measuring its reference beside itself.
  AND (command != 'track' OR (SELECT count(DISTINCT label) FROM targets WHERE run_id = id) > 1)
GROUP BY command, targets, cases
ORDER BY started DESC
LIMIT :limit
