#include "results/record/explanation.h"

#include "common/util/alloc.h"
#include "common/util/secrets.h"

const char *cost_name(Cost cost) {
    static const char *const NAMES[COST_COUNT] = {"overhead", "prompt", "decode", "sampling", "transport"};
    return NAMES[cost];
}

void explanation_add_difference(Explanation *explanation, const char *kind, const char *name,
                                const char *base, const char *head) {
    *PUSH(explanation->differences, explanation->difference_count) =
        (Difference){kind, secrets_redact(name), {secrets_redact(base), secrets_redact(head)}};
}

static void release_text(Explanation *explanation) {
    for (TextRun *run = explanation->runs; run < explanation->runs + explanation->run_count; run++) {
        free(run->name);
        free(run->version);
        free(run->gpu);
        free(run->placement);
        strings_release(&run->codes);
    }
    for (size_t i = 0; i < explanation->figure_count; i++)
        free(explanation->figures[i].name);
    free(explanation->runs);
    free(explanation->figures);
    strings_release(&explanation->hardware);
    strings_release(&explanation->stated_rates);
    strings_release(&explanation->next_steps);
}

void explanation_release(Explanation *explanation) {
    release_text(explanation);
    for (Difference *each = explanation->differences;
         each < explanation->differences + explanation->difference_count; each++) {
        free(each->name);
        free(each->sides[0]);
        free(each->sides[1]);
    }
    free(explanation->differences);
    free(explanation->verdict);
    free(explanation->machine);
    free(explanation->reproduce);
    strings_release(&explanation->targets);
    strings_release(&explanation->experiments);
    strings_release(&explanation->ruled_out);
    paired_profile_release(&explanation->profile);
    findings_release(&explanation->findings);
    *explanation = (Explanation){0};
}
