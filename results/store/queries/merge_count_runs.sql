-- How many runs of the source (`main`) add something to the store (`ours`). The store may already have most
-- of a rescued run, and lack only its last case or its ending.
SELECT count(*)
FROM main.runs AS offered
LEFT JOIN ours.runs AS held USING (id)
WHERE held.id IS NULL
  OR (held.finished IS NULL AND offered.finished IS NOT NULL)
  OR id IN (
    SELECT run_id FROM (SELECT run_id, case_no FROM main.cases EXCEPT SELECT run_id, case_no FROM ours.cases)
  )
