-- The runs of a bisection's steps that were profiled. :base and :head may be NULL, for any version.
SELECT run_id
FROM bisection_steps JOIN profiles USING (run_id)
WHERE bisection_id = :bisection_id AND base = coalesce(:base, base) AND head = coalesce(:head, head)
ORDER BY step_no
