-- The ids of the runs, oldest first. :runs is a JSON array of the ids that are wanted, or NULL for all.
SELECT id FROM runs
WHERE :runs IS NULL OR id IN (SELECT value FROM json_each(:runs))
ORDER BY started, rowid
