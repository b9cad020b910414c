-- The number of an imported run's target with this label and model, or NULL if the run has no such target;
-- and the number that a new target would get.
SELECT min(target_no) FILTER (WHERE label = :label AND model IS :model) AS existing_no, count(*) AS next_no
FROM targets
WHERE run_id = :run_id
