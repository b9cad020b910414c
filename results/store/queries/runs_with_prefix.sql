-- Up to two runs whose ids start with :prefix, which is enough to tell whether the prefix is ambiguous.
SELECT id FROM runs
WHERE substr(id, 1, length(:prefix)) = lower(:prefix)
ORDER BY id
LIMIT 2
