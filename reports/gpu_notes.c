#include <math.h>

#include "common/base/alloc.h"
#include "reports/sections.h"

static void add_once(Strings *notes, char *note) {
    if (!strings_contain(notes, note))
        strings_add(notes, note);
    free(note);
}

static char *scope_note(const char *label, const Sensed *sensed) {
    Buf note = {0};
    buf_printf(&note, "GPU figures for %s are from %s", label, sensed->devices);
    if (sensed->own_util || sensed->own_vram)
        buf_printf(&note, ": %s of its own processes, and the rest",
                   !sensed->own_util  ? "memory is that"
                   : sensed->own_vram ? "use and memory are those"
                                      : "use is that");
    buf_puts(&note,
             sensed->own_util || sensed->own_vram ? " is for the whole device" : ", for the whole device");
    if (!sensed->own_util && !isnan(sensed->idle_pct))
        buf_printf(&note, ", which was %.0f%% busy before the run", sensed->idle_pct);
    buf_putc(&note, '.');
    return buf_take(&note);
}

static void add_case_notes(Strings *notes, const char *label, const char *name, const Sensed *sensed) {
    Reading prompt = sensed->values[PART_PROMPT][CHANNEL_GPU_UTIL],
            generation = sensed->values[PART_GENERATION][CHANNEL_GPU_UTIL];
    if (!prompt.absent && !generation.absent)
        strings_adopt(notes, xprintf("GPU use for %s on %s: %.0f%% in the prompt, and %.0f%% in generation.",
                                     name, label, prompt.value, generation.value));
    Reading throttle = sensed->values[PART_WHOLE][CHANNEL_GPU_THROTTLE];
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
            const Sensed *sensed = result->sensed;
            const char *label = run->subjects[result->subject].label;
            if (sensed && *sensed->devices) {
                add_once(notes, scope_note(label, sensed));
                add_case_notes(notes, label, each->spec.name, sensed);
            } else if (sensed) {
                add_once(notes,
                         xprintf("No GPU figures: %s.", sensed->values[PART_WHOLE][CHANNEL_GPU_UTIL].absent));
            }
        }
}
