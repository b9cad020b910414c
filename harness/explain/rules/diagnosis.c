#include "harness/explain/rules/diagnosis.h"

#include <math.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/explain/rules/rule.h"

static const Rule *const RULES[] = {
    &CPU_FALLBACK_RULE,       &PARTIAL_OFFLOAD_RULE,  &TOO_MANY_THREADS_RULE, &NO_SIMD_RULE,
    &DEBUG_BUILD_RULE,        &SAMPLER_BOUND_RULE,    &DEPTH_CLIFF_RULE,      &SETTINGS_DIFFER_RULE,
    &TRANSPORT_OVERHEAD_RULE, &REQUEST_OVERHEAD_RULE, &BUFFERED_STREAM_RULE,  &CACHE_HIT_RULE,
    &MEMORY_PRESSURE_RULE,    &THROTTLED_RULE,        &NOISY_MACHINE_RULE,    &OUTPUT_CHANGED_RULE,
    &LOGGED_CACHE_LOSS_RULE,  &LOGGED_RELOADS_RULE,   &LOGGED_DRAFTS_RULE,    &ATTENTION_FALLBACK_RULE,
    &VRAM_SPILL_RULE,         &KV_FULL_RULE,          &SLOW_KERNEL_RULE,      &ENCODER_ON_CPU_RULE,
    &CACHE_LOST_RULE,         &MODEL_RELOADS_RULE,    &DRAFTS_REJECTED_RULE};

enum { MOST_GAPS_NAMED = 4 };

/* What one rule says of one target, or of one gap. */
typedef struct {
    Findings found;
    bool ruled_out;
} Judgement;

static Judgement judge_target(const Rule *rule, const Facts *facts) {
    Judgement judgement = {0};
    RuleContext context = {facts, rule->code, &judgement.found, false};
    if (rule->apply)
        rule->apply(&context);
    judgement.ruled_out = context.ruled_out && !judgement.found.count;
    return judgement;
}

static const char *label_of(const Facts *facts) {
    return facts->run->targets[facts->target_index].label;
}

/* Adds a copy whose evidence begins with whom it is about. */
static void add_about(Findings *findings, Finding finding, const char *whom) {
    finding.evidence = xprintf("%.200s: %s", whom, finding.evidence);
    findings_add(findings, &finding);
    free(finding.evidence);
}

void diagnose(const Facts *facts, Findings *findings, Strings *ruled_out) {
    for (size_t i = 0; i < COUNT_OF(RULES); i++) {
        Judgement judgement = judge_target(RULES[i], facts);
        for (size_t j = 0; j < judgement.found.count; j++)
            if (facts->run && facts->run->target_count > 1)
                add_about(findings, judgement.found.items[j], label_of(facts));
            else
                findings_add(findings, &judgement.found.items[j]);
        if (ruled_out && judgement.ruled_out)
            strings_add(ruled_out, RULES[i]->code);
        findings_release(&judgement.found);
    }
}

/* A condition that only the slow side has may be the cause, but nothing says how much of the gap it makes. */
static Judgement judge_condition(const Rule *rule, const Judgement sides[2], const Gap *gap) {
    const Judgement *slow = &sides[gap->slow_side], *fast = &sides[gap->fast_side];
    bool is_silent = rule->is_announced && !fast->found.count && gap->slow->engine == gap->fast->engine;
    bool is_worse =
        rule->is_worse ? rule->is_worse(gap) : slow->found.count && (fast->ruled_out || is_silent);
    Judgement judgement = {.ruled_out = slow->ruled_out && !is_worse};
    for (size_t i = 0; is_worse && gap->slows_requests && !rule->is_never_cause && i < slow->found.count;
         i++) {
        Finding cause = slow->found.items[i];
        cause.proven = false;
        cause.cost_pct = cause.share.pct = NAN;
        if (cause.is_cause)
            findings_add(&judgement.found, &cause);
    }
    return judgement;
}

static Judgement judge_gap(const Rule *rule, const Judgement sides[2], const Gap *gap) {
    if (!rule->explain)
        return judge_condition(rule, sides, gap);
    Judgement judgement = {0};
    RuleContext context = {gap->slow, rule->code, &judgement.found, false};
    rule->explain(&context, gap);
    judgement.ruled_out = context.ruled_out && !judgement.found.count;
    return judgement;
}

/* What one rule says of a comparison. */
typedef struct {
    Judgement sides[2];
    Judgement *gaps;
} PairJudgement;

/* How much the causes found for one gap explain. */
typedef struct {
    double pct;       /* the sum of the measured shares */
    bool has_suspect; /* a cause whose share is not known */
} Explained;

static Explained explained_of(const PairJudgement *rules, size_t gap) {
    Explained explained = {0};
    for (size_t i = 0; i < COUNT_OF(RULES); i++) {
        const Findings *found = &rules[i].gaps[gap].found;
        explained.pct += found->count ? known_or_zero(found->items->share.pct) : 0;
        explained.has_suspect |= found->count && isnan(found->items->share.pct);
    }
    explained.pct = fmin(explained.pct, 100);
    return explained;
}

/* A code is reported once: for the largest gap where it is proven, or else for the largest. */
static void add_causes(const PairJudgement *rules, const Gaps *gaps, bool proven, Findings *findings) {
    for (size_t g = 0; g < gaps->count; g++)
        for (size_t i = 0; i < COUNT_OF(RULES); i++) {
            const Findings *found = &rules[i].gaps[g].found;
            if (!found->count || found->items->proven != proven || findings_have(findings, RULES[i]->code))
                continue;
            const Gap *gap = &gaps->items[g];
            Finding cause = *found->items;
            cause.about = ABOUT_DIFFERENCE;
            cause.share = share_of(gap->measurement->spec.name, METRICS[gap->row->metric].name,
                                   cause.share.pct, 100 - explained_of(rules, g).pct);
            add_about(findings, cause, label_of(gap->slow));
        }
}

/* Without this, the cause of one gap would be taken for the cause of all. */
static void add_unexplained(const PairJudgement *rules, const Gaps *gaps, Findings *findings) {
    Buf list = {0};
    size_t count = 0;
    for (size_t g = 0; g < gaps->count; g++) {
        Explained explained = explained_of(rules, g);
        const Gap *gap = &gaps->items[g];
        if (explained.pct == 0 && !explained.has_suspect && count++ < MOST_GAPS_NAMED)
            buf_printf(&list, "%s%s in %s", list.length ? ", " : "", METRICS[gap->row->metric].plain_name,
                       gap->measurement->spec.name);
    }
    char *evidence = xprintf("no cause was found for the difference for %s%s", buf_text(&list),
                             count > MOST_GAPS_NAMED ? ", and more" : "");
    if (count && findings->count)
        findings_add(findings,
                     &(Finding){UNEXPLAINED_CODE, evidence,
                                (char *)"Compare again once the causes that were found are removed.",
                                .cost_pct = NAN, .about = ABOUT_DIFFERENCE});
    free(evidence);
    buf_release(&list);
}

static void add_tips(const PairJudgement *rule, const Facts facts[2], Findings *findings) {
    size_t side = rule->sides[HEAD].found.count ? HEAD : BASE;
    const Findings *own = &rule->sides[side].found, *other = &rule->sides[1 - side].found;
    for (size_t i = 0; i < own->count; i++) {
        Finding tip = own->items[i];
        const char *whom = label_of(&facts[side]);
        /* A rule may have said what its finding is about. */
        if (tip.about == ABOUT_NEITHER) {
            tip.about = ABOUT_BOTH;
            tip.is_tip = true;
            tip.is_cause = tip.proven = false;
        }
        if (other->count)
            whom = text_equal(other->items->evidence, tip.evidence) ? "both sides" : "both sides, here head";
        add_about(findings, tip, whom);
    }
}

/* Only times can be judged by most rules. With no gap in time, each side is judged by itself; but that does
 * not show a part that grew, so it counts for such a part only if the sides surely are the same. */
static bool is_ruled_out(const Rule *rule, const PairJudgement *judged, const Gaps *gaps, const Run *run) {
    if (rule->is_never_cause || !gaps->count || !gaps->items->is_time)
        return judged->sides[BASE].ruled_out && judged->sides[HEAD].ruled_out &&
               (!rule->explain || run_verdict(run) == VERDICT_SAME);
    for (size_t g = 0; g < gaps->count && gaps->items[g].is_time; g++)
        if (!judged->gaps[g].ruled_out)
            return false;
    return true;
}

static PairJudgement judge_pair(const Rule *rule, const Facts facts[2], const Gaps *gaps) {
    PairJudgement judged = {{judge_target(rule, &facts[BASE]), judge_target(rule, &facts[HEAD])},
                            xcalloc(gaps->count + 1, sizeof *judged.gaps)};
    for (size_t g = 0; g < gaps->count; g++)
        judged.gaps[g] = judge_gap(rule, judged.sides, &gaps->items[g]);
    return judged;
}

void diagnose_pair(const Facts facts[2], Findings *findings, Strings *ruled_out) {
    Gaps gaps = gaps_of(facts);
    PairJudgement rules[COUNT_OF(RULES)];
    for (size_t i = 0; i < COUNT_OF(RULES); i++)
        rules[i] = judge_pair(RULES[i], facts, &gaps);
    Findings found = {0};
    add_causes(rules, &gaps, true, &found);
    add_causes(rules, &gaps, false, &found);
    add_unexplained(rules, &gaps, &found);
    for (size_t i = 0; i < COUNT_OF(RULES); i++) {
        if (!findings_have(&found, RULES[i]->code))
            add_tips(&rules[i], facts, &found);
        if (ruled_out && is_ruled_out(RULES[i], &rules[i], &gaps, facts->run))
            strings_add(ruled_out, RULES[i]->code);
        for (size_t side = BASE; side <= HEAD; side++)
            findings_release(&rules[i].sides[side].found);
        for (size_t g = 0; g < gaps.count; g++)
            findings_release(&rules[i].gaps[g].found);
        free(rules[i].gaps);
    }
    for (size_t i = 0; i < found.count; i++)
        findings_add(findings, &found.items[i]);
    if (ruled_out)
        findings_remove_codes_from(findings, ruled_out);
    findings_release(&found);
    free(gaps.items);
}
