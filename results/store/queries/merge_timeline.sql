-- Adds the source's (`main`) timeline to the store (`ours`). These rows have no key and never change, so a
-- row is new if the store has no equal one.
INSERT INTO ours.timeline
SELECT * FROM main.timeline
EXCEPT
SELECT * FROM ours.timeline WHERE run_id IN (SELECT id FROM main.runs)
