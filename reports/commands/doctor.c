#include "reports/commands/doctor.h"

#include <math.h>

#include "common/util/alloc.h"
#include "reports/render/page.h"
#include "reports/render/wording.h"

/* The checks are lines and not a table, because one result can be as wide as the terminal. */
static void add_checks(Page *page, const DoctorReport *report) {
    const DoctorCheck *end = report->checks + report->check_count;
    strings_add(page_add_block(page, BLOCK_TITLE, 0, 0), "This machine");
    Strings *lines = page_add_block(page, BLOCK_CODE, 0, 0);
    for (const DoctorCheck *check = report->checks; check < end; check++)
        strings_adopt(lines,
                      xprintf("%-4s  %-14s  %s", check->remedy ? "warn" : "ok", check->name, check->found));
    lines = page_add_block(page, BLOCK_LINES, 0, 0);
    for (const DoctorCheck *check = report->checks; check < end; check++)
        if (check->remedy)
            strings_adopt(lines, xprintf("Warning (%s): %s", check->name, check->remedy));
    if (!lines->count)
        strings_add(lines, "Nothing is wrong with this machine.");
}

static void add_row(Strings *cells, char *where, MemoryEstimate memory, Roofline roofline) {
    const double values[] = {memory.weights_mib,  memory.kv_mib,    memory.compute_mib,
                             roofline.prompt_tps, roofline.gen_tps, roofline.full_gen_tps};
    strings_adopt(cells, where);
    for (size_t i = 0; i < COUNT_OF(values); i++)
        strings_adopt(cells, number_text(values[i]));
}

static void note_measured_speed(Strings *notes, const char *phase, const MeasuredSpeed *measured) {
    if (!measured->source)
        return;
    Buf line = {0};
    char *tps = number_text(measured->tps);
    buf_printf(&line, "%s at %s tok/s (%s)", phase, tps, measured->source);
    if (!isnan(measured->cpu_pct))
        buf_printf(&line, " is %.0f%% of what the CPU allows", measured->cpu_pct);
    if (!isnan(measured->offload_pct))
        buf_printf(&line, "%s %.0f%% of what that offload allows", isnan(measured->cpu_pct) ? " is" : ", and",
                   measured->offload_pct);
    if (isnan(measured->cpu_pct) && isnan(measured->offload_pct))
        buf_puts(&line, " has no ceiling to compare with");
    buf_putc(&line, '.');
    if (!isnan(measured->expert_offload_pct))
        buf_printf(&line, " It is %.0f%% of the ceiling with --n-cpu-moe.", measured->expert_offload_pct);
    if (measured->cpu_pct > 100)
        buf_puts(&line, " To pass the CPU's ceiling takes a GPU, a model that fits in the CPU's cache, or a "
                        "machine that was busy during the probe.");
    strings_adopt(notes, buf_take(&line));
    free(tps);
}

static void note_expected_speed(Strings *notes, const OffloadEstimate *offload) {
    if (isnan(offload->roofline.gen_tps))
        return;
    char *low = number_text(EXPECTED_LOW * offload->roofline.gen_tps),
         *high = number_text(EXPECTED_HIGH * offload->roofline.gen_tps);
    strings_adopt(
        notes,
        xprintf("Expect to generate %s to %s tok/s at that split, while the context is short.", low, high));
    free(high);
    free(low);
}

static void note_offload(Strings *notes, const ModelEstimate *model) {
    const OffloadEstimate *offload = &model->offload;
    strings_adopt(
        notes,
        xprintf("%zu of %zu layers fit in %.0f MiB (%s), with %.0f MiB kept for the driver: use -ngl %zu.",
                offload->fitting_layers, model->layers, offload->vram_mib, offload->source,
                offload->reserve_mib, offload->fitting_layers));
    if (offload->fitting_layers < model->layers)
        strings_adopt(
            notes,
            xprintf("That leaves %.0f MiB to the CPU. All the layers need %.0f MiB beside the driver's.",
                    offload->host_mib, offload->all_layers_mib));
    if (offload->longest_context)
        strings_adopt(notes,
                      xprintf("All the layers fit with a context of up to %zu.", offload->longest_context));
    if (isnan(offload->bandwidth_gbs) && offload->fitting_layers)
        strings_add(notes, "The GPU's bandwidth is not known, so its part is taken to need no time. Give "
                           "--gpu-bandwidth GB/s for the speed to expect.");
    else
        note_expected_speed(notes, offload);
}

static void note_expert_offload(Strings *notes, const ModelEstimate *model) {
    const OffloadEstimate *offload = &model->expert_offload;
    strings_adopt(notes,
                  xprintf("With the experts of %zu blocks on the CPU, %zu of %zu layers fit: use -ngl %zu "
                          "--n-cpu-moe %zu. That leaves %.0f MiB to the CPU.",
                          offload->cpu_expert_blocks, offload->fitting_layers, model->layers,
                          offload->fitting_layers, offload->cpu_expert_blocks, offload->host_mib));
    if (!isnan(offload->bandwidth_gbs))
        note_expected_speed(notes, offload);
}

static char *describe_model(const ModelEstimate *model) {
    Buf line = {0};
    buf_printf(&line, "%s, %.0f million weights", model->architecture, model->weights / 1e6);
    if (model->active_weights < model->weights)
        buf_printf(&line, " (%.0f million active)", model->active_weights / 1e6);
    buf_printf(&line, ", %zu layers with the output; context %zu, %s KV cache", model->layers, model->context,
               model->kv_type);
    return buf_take(&line);
}

static void add_model(Page *page, const ModelEstimate *model) {
    Strings *title = page_add_block(page, BLOCK_TITLE, 0, 0);
    strings_add(title, model->name);
    strings_adopt(title, describe_model(model));
    Strings *cells =
        page_add_table(page,
                       (const char *const[]){"on", "weights MiB", "KV MiB", "compute MiB", "max prompt tok/s",
                                             "max gen tok/s", "at full context", NULL},
                       1);
    add_row(cells, xstrdup("CPU alone"), model->memory, model->roofline);
    if (model->has_offload && model->offload.fitting_layers)
        add_row(cells, xprintf("GPU, -ngl %zu", model->offload.fitting_layers), model->offload.gpu,
                model->offload.roofline);
    const OffloadEstimate *experts = &model->expert_offload;
    if (experts->fitting_layers)
        add_row(cells, xprintf("GPU, -ncmoe %zu", experts->cpu_expert_blocks), experts->gpu,
                experts->roofline);
    Strings *notes = page_add_block(page, BLOCK_LINES, 0, 0);
    if (model->has_offload)
        note_offload(notes, model);
    else
        strings_add(notes, "No GPU's memory is known. Give --vram SIZE to see how many layers would fit.");
    if (experts->fitting_layers)
        note_expert_offload(notes, model);
    note_measured_speed(notes, "The prompt", &model->prompt);
    note_measured_speed(notes, "Generation", &model->generation);
    if (!model->prompt.source && !model->generation.source)
        strings_add(notes, "No result of this model on this CPU is stored. Use 'tokpace run', or give "
                           "--gen-tps or --prompt-tps.");
}

void report_doctor(const ReportFormat *format, const DoctorReport *report, Buf *out) {
    if (!format->lay_out) {
        json_emit(out, report_doctor_json(report));
        return;
    }
    Page page = {0};
    add_checks(&page, report);
    if (report->model.name)
        add_model(&page, &report->model);
    page_emit(&page, format, out);
}
