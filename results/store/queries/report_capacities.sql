-- The latest searches of `capacity` in a period.
SELECT run_id, started, label, target_label(name, params) AS target, case_name, goal_ttft_s, goal_gap_s,
  attainment_pct, low, high, ending
FROM capacities
JOIN runs ON id = run_id
JOIN targets USING (run_id, target_no)
WHERE started BETWEEN :since AND :until AND is_chosen(:targets, target) AND is_chosen(:cases, case_name)
ORDER BY started DESC, search_no
LIMIT :limit
