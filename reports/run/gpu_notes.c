/* The notes that go with a run's GPU figures. */
#include <math.h>

#include "common/util/alloc.h"
#include "reports/run/sections.h"

/* Frees `note`. */
static void add_once(Strings *notes, char *note) {
    if (!strings_contain(notes, note))
        strings_add(notes, note);
    free(note);
}

/* Says which figures are of the target's own processes, and which of the whole device. */
static char *scope_note(const char *label, const WindowSummary *window_summary) {
    const char *own = NULL;
    if (window_summary->own_util && window_summary->own_vram)
        own = "use and memory are those";
    else if (window_summary->own_util)
        own = "use is that";
    else if (window_summary->own_vram)
        own = "memory is that";
    Buf note = {0};
    buf_printf(&note, "GPU figures for %s are from %s", label, window_summary->devices);
    if (own)
        buf_printf(&note, ": %s of its own processes, and the rest is for the whole device", own);
    else
        buf_puts(&note, ", for the whole device");
    if (!window_summary->own_util && !isnan(window_summary->idle_pct))
        buf_printf(&note, ", which was %.0f%% busy before the run", window_summary->idle_pct);
    buf_putc(&note, '.');
    return buf_take(&note);
}

static void add_case_notes(Strings *notes, const char *label, const char *name,
                           const WindowSummary *window_summary) {
    MetricValue prompt = window_summary->values[PART_PROMPT][CHANNEL_GPU_UTIL],
                generation = window_summary->values[PART_GENERATION][CHANNEL_GPU_UTIL];
    if (!prompt.absent && !generation.absent)
        strings_adopt(notes, xprintf("GPU use for %s on %s: %.0f%% in the prompt, and %.0f%% in generation.",
                                     name, label, prompt.value, generation.value));
    MetricValue throttle = window_summary->values[PART_WHOLE][CHANNEL_GPU_THROTTLE];
    Strings reasons = {0};
    throttle_reasons(throttle.absent ? 0 : (unsigned)throttle.value, &reasons);
    char *text = strings_join(&reasons, ", ");
    if (reasons.count)
        strings_adopt(notes, xprintf("The GPU was throttled in %s on %s: %s.", name, label, text));
    free(text);
    strings_release(&reasons);
}

void notes_add_gpus(Strings *notes, const Run *run) {
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++)
        for (const Result *result = each->results;
             each->complete && result < each->results + each->result_count; result++) {
            const WindowSummary *window_summary = result->window_summary;
            const char *label = run->targets[result->target_index].label;
            if (window_summary && *window_summary->devices) {
                add_once(notes, scope_note(label, window_summary));
                add_case_notes(notes, label, each->spec.name, window_summary);
            } else if (window_summary) {
                add_once(notes, xprintf("No GPU figures: %s.",
                                        window_summary->values[PART_WHOLE][CHANNEL_GPU_UTIL].absent));
            }
        }
}
