-- The rows of a comparison, with the worst of those that decided it first. A store of format 5 has only the two
-- sides' own figures.
SELECT own.case_no AS case_no, name AS case_name, own.metric AS metric, gated, verdict, pairs, pairing,
  slowdown_pct, own.low AS low, own.high AS high, threshold_pct, base_cost,
  coalesce(base_value, base.value) AS base, coalesce(head_value, head.value) AS head
FROM comparisons AS own
JOIN cases USING (run_id, case_no)
LEFT JOIN figures AS base
  ON (base.run_id, base.case_no, base.target_no, base.metric) = (own.run_id, own.case_no, base_target_no, own.metric)
LEFT JOIN figures AS head
  ON (head.run_id, head.case_no, head.target_no, head.metric) = (own.run_id, own.case_no, head_target_no, own.metric)
WHERE own.run_id = :run_id AND is_chosen(:cases, name)
ORDER BY iif(gated, instr('same faster unsure slower broken', verdict), 0) DESC,
  iif(gated AND verdict != 'same', abs(slowdown_pct), 0) DESC, own.case_no, own.rowid
