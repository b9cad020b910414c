-- Each case of a run, with each target that has samples of it.
SELECT case_no, target_no, cases.name AS case_name, label, target_label(targets.name, targets.params) AS target
FROM cases JOIN targets USING (run_id)
WHERE run_id = :run_id AND complete AND is_chosen(:cases, case_name) AND is_chosen(:targets, target)
  AND EXISTS (
    SELECT 1 FROM samples AS own
    WHERE (own.run_id, own.case_no, own.target_no) = (:run_id, cases.case_no, targets.target_no)
  )
ORDER BY case_name, target_no
