-- The case of a run that has either this number or this name.
SELECT name, params, replay_file
FROM cases
WHERE run_id = :run_id AND (case_no = :case_no OR name = :name)
