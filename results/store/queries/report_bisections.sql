-- The latest bisections of a period. Either end of the period may be NULL; '~' sorts after every date.
SELECT id, started, good, bad, result
FROM bisections
WHERE started BETWEEN coalesce(:since, '') AND coalesce(:until, '~')
ORDER BY started DESC
LIMIT :limit
