-- Records how a run ended.
UPDATE runs SET finished = :finished, status = :status, error = :error, verdict = :verdict
WHERE id = :id
