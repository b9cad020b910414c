-- Of two marks on one change in the same millisecond, the second stays.
REPLACE INTO marks (target, case_name, metric, version, drift, marked, kind, note)
VALUES (:target, :case_name, :metric, :version, :drift, :marked, :kind, :note)
