-- The folded stacks of a run, or of the latest run that has any if :run_id is NULL.
SELECT case_name, phase, stacks, base.label AS base, head.label AS head
FROM profile_stacks AS own
JOIN targets AS base ON (base.run_id, base.target_no) = (own.run_id, 0)
JOIN targets AS head ON (head.run_id, head.target_no) = (own.run_id, 1)
WHERE own.run_id = coalesce(:run_id, (
  SELECT id FROM runs WHERE id IN (SELECT run_id FROM profile_stacks) ORDER BY started DESC LIMIT 1))
ORDER BY case_name, phase DESC
