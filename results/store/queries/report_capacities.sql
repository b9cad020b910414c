-- The latest searches of `capacity` in a period. Either end of the period may be NULL; '~' sorts after every date.
SELECT run_id, started, label, case_name, goal_ttft_s, goal_gap_s, attainment_pct, low, high, ending
FROM capacities
JOIN runs ON id = run_id
JOIN targets USING (run_id, target_no)
WHERE started BETWEEN coalesce(:since, '') AND coalesce(:until, '~')
ORDER BY started DESC, search_no
LIMIT :limit
