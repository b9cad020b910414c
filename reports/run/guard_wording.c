/* Describes in sentences what a guard found, and quotes the two sides' output. */
#include "reports/run/guard_wording.h"

#include <math.h>

#include "common/util/alloc.h"
#include "common/util/secrets.h"
#include "common/util/text.h"
#include "common/util/utf8.h"
#include "reports/render/wording.h"
#include "results/stats/compare/defects.h"
#include "results/stats/compare/endurance.h"
#include "suites/workload/replay_case.h"

enum { LONGEST_EXCERPT = 80 };

static const struct {
    const char *name, *words;
} DEFECTS[DEFECT_COUNT] = {
    [DEFECT_EMPTY] = {"empty", "are empty"},
    [DEFECT_INVALID] = {"invalid", "are not valid text"},
    [DEFECT_REPEATED] = {"repeated", "are one token over and over"},
    [DEFECT_SHORT] = {"short", "stop far earlier"},
    [DEFECT_MALFORMED] = {"malformed", "do not follow the schema or the tools"},
    [DEFECT_LOST_FIGURE] = {"lost-figure", NULL},
};

static void describe_defect(Buf *out, const Measurement *measurement) {
    Defects check = defects_find(measurement);
    const char *name = measurement->spec.name;
    if (*measurement->lack)
        buf_printf(out, "Base serves %s, and head cannot: %s.", name, measurement->lack);
    else if (check.defect == DEFECT_MALFORMED && measurement->spec.embeds)
        buf_printf(out, "%zu of head's %zu replies in %s have an unsound vector, where base's do not.",
                   check.worse[HEAD], check.pairs, name);
    else if (check.defect == DEFECT_MALFORMED)
        buf_printf(out, "%zu of head's %zu replies in %s %s, where base's do.", check.worse[HEAD],
                   check.pairs, name, DEFECTS[check.defect].words);
    else if (check.defect == DEFECT_LOST_FIGURE)
        buf_printf(out, "Base gives %s in %s, and head does not in %zu of %zu requests: %s.",
                   METRICS[metrics_first(check.lost)].name, name, check.worse[HEAD], check.pairs,
                   check.why_lost);
    else
        buf_printf(out, "%zu of head's %zu replies in %s %s, where base's %s not.", check.worse[HEAD],
                   check.pairs, name, DEFECTS[check.defect].words,
                   check.defect == DEFECT_SHORT ? "do" : "are");
}

static void describe_stalls(Buf *out, const Measurement *measurement, const MetricComparison *row) {
    StallCount count = endurance_count_stalls(measurement, row->metric);
    buf_printf(out,
               "Head stalled %s in %zu of %zu requests in %s, for up to %.0f ms, and base in %zu. The stalls "
               "come to %.1f%% of base's time.",
               row->metric == METRIC_TTFT_STALL_MS ? "before the first token" : "between tokens",
               count.stalls[HEAD], count.requests, measurement->spec.name, count.longest_ms[HEAD],
               count.stalls[BASE], row->slowdown.pct);
}

bool describe_guard(Buf *out, const Measurement *measurement, const MetricComparison *row) {
    const char *name = measurement->spec.name;
    if (row->metric == METRIC_BROKEN_PCT)
        describe_defect(out, measurement);
    else if (STALL_METRICS & METRIC_BIT(row->metric))
        describe_stalls(out, measurement, row);
    else if (row->metric == METRIC_KL_DIVERGENCE)
        buf_printf(out,
                   "Head's probabilities for the next token diverge from base's by %.2f nats in %s, where "
                   "%.2f are allowed.",
                   row->levels[HEAD], name, log1p(row->threshold_pct / 100));
    else if (row->metric == METRIC_AGE_RATIO)
        buf_printf(out, "Head slows down with age: over %zu requests in %s, it lost %.1f%% against base.",
                   row->pairs, name, row->slowdown.pct);
    else if (row->metric == METRIC_RSS_GROWTH_MB)
        buf_printf(out, "Head's memory keeps growing: by %.0f MB more than base's over %zu requests in %s.",
                   row->base_cost * row->slowdown.pct / 100, row->pairs, name);
    else
        return false;
    return true;
}

bool guard_is_hidden(Metric metric, Verdict verdict) {
    return metric == METRIC_BROKEN_PCT && verdict == VERDICT_SAME;
}

/* Secrets are removed before the text is shortened, since a part of a secret would not be recognised. */
static void add_excerpt(cJSON *object, const char *key, const Sample *sample, const Case *spec) {
    if (case_is_private(spec)) {
        json_add_text(object, key, "(not shown, since it could quote a replayed request)");
        return;
    }
    const Buf *kept = &sample->output.kept;
    Buf valid = {0};
    utf8_add_valid(&valid, buf_text(kept), kept->length, sample->output.bytes > kept->length);
    char *text = secrets_redact(buf_text(&valid));
    shorten(text, LONGEST_EXCERPT);
    json_add_text(object, key, text);
    free(text);
    buf_release(&valid);
}

cJSON *excerpts_json(const Run *run) {
    cJSON *excerpts = cJSON_CreateArray();
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++) {
        const MetricComparison *row = each->complete ? measurement_row(each, METRIC_BROKEN_PCT) : NULL;
        if (!row)
            continue;
        Defects check = defects_find(each);
        bool is_sound = row->verdict == VERDICT_SAME;
        const Sample *const *pair = is_sound ? check.sound_example : check.example;
        if (!pair[BASE])
            continue;
        cJSON *object = json_push_object(excerpts);
        json_add_text(object, "case", each->spec.name);
        add_excerpt(object, "base", pair[BASE], &each->spec);
        add_excerpt(object, "head", pair[HEAD], &each->spec);
        json_add_text(object, "defect", is_sound ? NULL : DEFECTS[check.defect].name);
    }
    return excerpts;
}

/* One side's output in quotes, so that an empty output is visible. The caller frees it. */
static char *quoted(const cJSON *excerpt, const char *key) {
    return json_text(excerpt, key) ? json_print(json_get(excerpt, key)) : xstrdup("\"\"");
}

void notes_add_excerpt(Strings *notes, const cJSON *excerpts) {
    const cJSON *shown = NULL, *each = NULL;
    cJSON_ArrayForEach(each, excerpts) {
        bool is_first_defect = json_get(each, "defect") && !json_get(shown, "defect");
        if (json_text(each, "case") && (!shown || is_first_defect))
            shown = each;
    }
    if (!shown)
        return;
    char *base = quoted(shown, "base"), *head = quoted(shown, "head");
    const char *name = json_text(shown, "case");
    if (text_equal(base, head)) {
        strings_adopt(notes, xprintf("Output of both sides in %s: %s", name, base));
    } else {
        strings_adopt(notes, xprintf("Output of base in %s: %s", name, base));
        strings_adopt(notes, xprintf("Output of head in %s: %s", name, head));
    }
    free(head);
    free(base);
}
