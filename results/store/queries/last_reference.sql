-- The reference build beside which a tracked series was last measured.
SELECT reference FROM tracked JOIN runs ON runs.id = tracked.run_id
WHERE series = :series
ORDER BY started DESC
LIMIT 1
