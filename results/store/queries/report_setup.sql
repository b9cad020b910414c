-- What a run measured, and on which machine.
SELECT coalesce(engine, name) AS engine, engine_version, model, cpu, allowed_cpus, gpus
FROM runs JOIN targets ON run_id = id
WHERE id = :run_id AND is_chosen(:targets, target_label(name, params)) AND (command != 'track' OR target_no = 1)
ORDER BY target_no
