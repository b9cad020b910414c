/* Starts a run's telemetry, from this machine's sensors and from the DCGM exporters of remote servers. */
#include "harness/job/job_steps.h"
#include "harness/measure/telemetry_window.h"

/* How often a DCGM exporter collects, unless it is configured otherwise. */
#define DEFAULT_DCGM_PERIOD_S 30.0

static bool add_exporter(Job *job, size_t index, Error *err) {
    ServerSetup *server = &job->targets[index].server;
    if (!server->dcgm && target_is_url(&job->targets[index]))
        server->dcgm = job->options->dcgm;
    if (!server->dcgm) {
        server->dcgm_period_s = 0;
        return true;
    }
    if (job->options->dcgm_period_s > 0)
        server->dcgm_period_s = job->options->dcgm_period_s;
    else if (server->dcgm_period_s <= 0)
        server->dcgm_period_s = DEFAULT_DCGM_PERIOD_S;
    return telemetry_add_exporter(job->measuring.telemetry, server->dcgm, server->dcgm_period_s, index, err);
}

bool job_start_telemetry(Job *job, Error *err) {
    job->measuring.telemetry = telemetry_open();
    bool has_exporter = false;
    for (size_t i = 0; i < job->prepared; i++) {
        if (!add_exporter(job, i, err))
            return false;
        TelemetrySite site = telemetry_site_of(&job->sides[i]);
        const char *why_no_gpu = telemetry_lacks_gpu(job->measuring.telemetry, &site);
        if (why_no_gpu && job->options->require_gpu)
            return FAIL(err, "--require-gpu: the GPU use of %s cannot be read: %s", job->run.targets[i].label,
                        why_no_gpu);
        has_exporter |= site.has_exporter;
    }
    if (job->options->dcgm && !has_exporter)
        return FAIL(err, "--dcgm is for a target that is a URL");
    return telemetry_start(job->measuring.telemetry, err);
}
