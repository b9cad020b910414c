/* Choosing the sources of a run's readings. */
#include "harness/job/job_steps.h"
#include "harness/measure/telemetry_window.h"

/* The exporter's own default. */
#define DEFAULT_DCGM_PERIOD_S 30.0

static bool add_exporter(Job *job, size_t index, Error *err) {
    ServerSetup *server = &job->targets[index].server;
    if (!server->dcgm && target_is_url(&job->targets[index]))
        server->dcgm = job->options->dcgm;
    double period_s = job->options->dcgm_period_s > 0 ? job->options->dcgm_period_s : server->dcgm_period_s;
    server->dcgm_period_s = !server->dcgm ? 0 : period_s > 0 ? period_s : DEFAULT_DCGM_PERIOD_S;
    return !server->dcgm ||
           telemetry_add_exporter(job->measuring.telemetry, server->dcgm, server->dcgm_period_s, index, err);
}

bool job_start_telemetry(Job *job, Error *err) {
    job->measuring.telemetry = telemetry_open();
    bool exports = false;
    for (size_t i = 0; i < job->prepared; i++) {
        if (!add_exporter(job, i, err))
            return false;
        Site site = telemetry_site_of(&job->sides[i]);
        const char *lacks = telemetry_lacks_gpu(job->measuring.telemetry, &site);
        if (lacks && job->options->require_gpu)
            return FAIL(err, "--require-gpu: the GPU use of %s cannot be read: %s", job->run.targets[i].label,
                        lacks);
        exports |= site.has_exporter;
    }
    return (exports || !job->options->dcgm || FAIL(err, "--dcgm is for a target that is a URL")) &&
           telemetry_start(job->measuring.telemetry, err);
}
