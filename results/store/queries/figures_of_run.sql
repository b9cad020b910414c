-- One run's figures, in the order in which they were measured. `matching` is figures_matching.sql.
SELECT * FROM matching
WHERE run = :run
ORDER BY case_no, target_no, figure_rowid
