/* The JSON form of the report of `tokpace doctor`. */
#include <math.h>

#include "reports/commands/doctor.h"

/* An unknown number is left out of this report, whereas the other reports write null. */
static void add_known(cJSON *object, const char *key, double value) {
    if (isfinite(value))
        cJSON_AddNumberToObject(object, key, value);
}

static void add_memory(cJSON *object, MemoryEstimate memory) {
    add_known(object, "weights_mib", memory.weights_mib);
    add_known(object, "kv_mib", memory.kv_mib);
    add_known(object, "compute_mib", memory.compute_mib);
}

static void add_roofline(cJSON *parent, Roofline roofline) {
    cJSON *object = cJSON_AddObjectToObject(parent, "ceiling");
    add_known(object, "prompt_tps", roofline.prompt_tps);
    add_known(object, "gen_tps", roofline.gen_tps);
    add_known(object, "full_context_gen_tps", roofline.full_gen_tps);
}

static void add_measured_speed(cJSON *parent, const char *key, const MeasuredSpeed *measured) {
    if (!measured->source)
        return;
    cJSON *object = cJSON_AddObjectToObject(parent, key);
    add_known(object, "value", measured->tps);
    json_add_text(object, "source", measured->source);
    add_known(object, "cpu_share_pct", measured->cpu_pct);
    add_known(object, "offload_share_pct", measured->offload_pct);
    add_known(object, "expert_offload_share_pct", measured->expert_offload_pct);
}

static void add_offload(cJSON *object, const OffloadEstimate *offload) {
    json_add_size(object, "fitting_layers", offload->fitting_layers);
    if (offload->cpu_expert_blocks)
        json_add_size(object, "n_cpu_moe", offload->cpu_expert_blocks);
    json_add_text(object, "source", offload->source);
    add_known(object, "vram_mib", offload->vram_mib);
    add_known(object, "reserve_mib", offload->reserve_mib);
    add_known(object, "bandwidth_gbs", offload->bandwidth_gbs);
    add_memory(object, offload->gpu);
    add_known(object, "host_mib", offload->host_mib);
    add_known(object, "all_layers_mib", offload->all_layers_mib);
    json_add_size(object, "longest_context", offload->longest_context);
    add_roofline(object, offload->roofline);
    double gen_tps =
        isnan(offload->bandwidth_gbs) && offload->fitting_layers ? NAN : offload->roofline.gen_tps;
    add_known(object, "expected_gen_tps_low", EXPECTED_LOW * gen_tps);
    add_known(object, "expected_gen_tps_high", EXPECTED_HIGH * gen_tps);
}

static void add_model(cJSON *object, const ModelEstimate *model) {
    json_add_text(object, "name", model->name);
    json_add_text(object, "architecture", model->architecture);
    add_known(object, "parameters", model->weights);
    add_known(object, "active_parameters", model->active_weights);
    json_add_size(object, "layers", model->layers);
    json_add_size(object, "context", model->context);
    json_add_text(object, "kv_type", model->kv_type);
    add_memory(object, model->memory);
    add_roofline(object, model->roofline);
    cJSON *results = cJSON_AddObjectToObject(object, "results");
    add_measured_speed(results, "prompt_tps", &model->prompt);
    add_measured_speed(results, "gen_tps", &model->generation);
    if (model->has_offload)
        add_offload(cJSON_AddObjectToObject(object, "offload"), &model->offload);
    if (model->expert_offload.fitting_layers)
        add_offload(cJSON_AddObjectToObject(object, "expert_offload"), &model->expert_offload);
}

cJSON *report_doctor_json(const DoctorReport *report) {
    cJSON *root = cJSON_CreateObject(), *checks = cJSON_AddArrayToObject(root, "checks");
    for (const DoctorCheck *check = report->checks; check < report->checks + report->check_count; check++) {
        cJSON *object = json_push_object(checks);
        json_add_text(object, "name", check->name);
        cJSON_AddBoolToObject(object, "ok", !check->remedy);
        json_add_text(object, "found", check->found);
        if (check->remedy)
            json_add_text(object, "remedy", check->remedy);
    }
    if (!isnan(report->bandwidth_gbs)) {
        cJSON *probe = cJSON_AddObjectToObject(root, "probe");
        add_known(probe, "threads", report->threads);
        json_add_text(probe, "isa", report->isa);
        add_known(probe, "bandwidth_gbs", report->bandwidth_gbs);
        add_known(probe, "int8_gops", report->int8_gops);
    }
    if (report->model.name)
        add_model(cJSON_AddObjectToObject(root, "model"), &report->model);
    return root;
}
