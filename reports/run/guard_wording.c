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
#include "results/stats/summary/summary.h"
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
        buf_printf(out, "base serves %s, and head cannot: %s.", name, measurement->lack);
    else if (check.defect == DEFECT_MALFORMED && measurement->spec.embeds)
        buf_printf(out, "%zu of head's %zu replies in %s have an unsound vector, where base's do not.",
                   check.worse[HEAD], check.pairs, name);
    else if (check.defect == DEFECT_MALFORMED)
        buf_printf(out, "%zu of head's %zu replies in %s %s, where base's do.", check.worse[HEAD],
                   check.pairs, name, DEFECTS[check.defect].words);
    else if (check.defect == DEFECT_LOST_FIGURE)
        buf_printf(out, "base gives a figure for %s in %s, and head does not in %zu of %zu requests: %s.",
                   metric_plain_name(metrics_first(check.lost)), name, check.worse[HEAD], check.pairs,
                   check.why_lost);
    else
        buf_printf(out, "%zu of head's %zu replies in %s %s, where base's %s not.", check.worse[HEAD],
                   check.pairs, name, DEFECTS[check.defect].words,
                   check.defect == DEFECT_SHORT ? "do" : "are");
}

Change row_change(const Measurement *measurement, const MetricComparison *row) {
    double levels[2];
    summary_levels(measurement, row, levels);
    return change_of(row->metric, row->slowdown, levels[BASE], levels[HEAD], row->base_cost);
}

static void describe_stalls(Buf *out, const Measurement *measurement, const MetricComparison *row) {
    StallCount count = endurance_count_stalls(measurement, row->metric);
    char *size = change_phrase(change_of_slowdown(row->metric, row->slowdown));
    buf_printf(out,
               "head stalled %s in %zu of %zu requests in %s, for up to %.0f ms, and base in %zu. That makes "
               "requests %s.",
               row->metric == METRIC_TTFT_STALL_MS ? "before the first token" : "between tokens",
               count.stalls[HEAD], count.requests, measurement->spec.name, count.longest_ms[HEAD],
               count.stalls[BASE], size);
    free(size);
}

static void describe_trend(Buf *out, const Measurement *measurement, const MetricComparison *row) {
    bool ages = row->metric == METRIC_AGE_RATIO;
    char *phrase = change_phrase(row_change(measurement, row));
    buf_printf(out, "%s. Over %zu requests in %s, %s is %s.",
               ages ? "head slows down with age" : "head's memory keeps growing", row->pairs,
               measurement->spec.name, ages ? "the ratio of its late times to its early ones" : "its growth",
               phrase);
    free(phrase);
}

bool describe_guard(Buf *out, const Measurement *measurement, const MetricComparison *row) {
    if (row->metric == METRIC_BROKEN_PCT)
        describe_defect(out, measurement);
    else if (STALL_METRICS & METRIC_BIT(row->metric))
        describe_stalls(out, measurement, row);
    else if (row->metric == METRIC_KL_DIVERGENCE)
        buf_printf(out,
                   "head's probabilities for the next token diverge from base's by %.2f nats in %s, where "
                   "%.2f are allowed.",
                   row->levels[HEAD], measurement->spec.name, log1p(row->threshold_pct / 100));
    else if (row->metric == METRIC_AGE_RATIO || row->metric == METRIC_RSS_GROWTH_MB)
        describe_trend(out, measurement, row);
    else
        return false;
    return true;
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

/* The first excerpt with a defect, or else the first; or NULL. */
static const cJSON *telling_excerpt(const cJSON *excerpts) {
    const cJSON *shown = NULL, *each = NULL;
    cJSON_ArrayForEach(each, excerpts) {
        bool is_first_defect = json_get(each, "defect") && !json_get(shown, "defect");
        if (json_text(each, "case") && (!shown || is_first_defect))
            shown = each;
    }
    return shown;
}

char *excerpt_text(const cJSON *excerpts, bool only_defect) {
    const cJSON *shown = telling_excerpt(excerpts);
    if (!shown || (only_defect && !json_get(shown, "defect")))
        return NULL;
    char *base = quoted(shown, "base"), *head = quoted(shown, "head");
    const char *name = json_text(shown, "case");
    char *text = text_equal(base, head)
                     ? xprintf("In %s, both sides wrote %s.", name, base)
                     : xprintf("In %s, base wrote %s, and head wrote %s.", name, base, head);
    free(head);
    free(base);
    return text;
}
