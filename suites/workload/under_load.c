/* The workload of many requests of fixed lengths at once. [ppN][+tgN]@cN keeps N of them in flight, and
 * [ppN][+tgN]@rN sends N a second. harness/measure/load_round.c sends the requests of any case with a Load.
 */
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "suites/workload/fixed_lengths.h"

enum { MOST_CONCURRENCY = 10000 };
#define LOWEST_RATE 0.001
#define HIGHEST_RATE 10000.0

/* As name_take_count, for "@r" and a number that may have a fraction. */
static bool take_rate(const char **at, double *rate) {
    const char *digits = text_after(*at, "@r");
    if (!digits)
        return false;
    char *number = xstrndup(digits, strspn(digits, "0123456789."));
    bool taken = text_to_real(number, rate);
    if (taken)
        *at = digits + strlen(number);
    free(number);
    return taken;
}

static NameMatch read_name(const char *name, Case *spec, Error *err) {
    Load *load = &spec->load;
    if (!fixed_lengths_take(&name, spec))
        return NAME_IS_NOT_OURS;
    bool names_load = name_take_count(&name, "@c", &load->concurrency) || take_rate(&name, &load->rate);
    if (!names_load || *name)
        return NAME_IS_NOT_OURS;
    bool within_limits = load->concurrency ? load->concurrency <= MOST_CONCURRENCY
                                           : load->rate >= LOWEST_RATE && load->rate <= HIGHEST_RATE;
    if (within_limits)
        return NAME_IS_VALID;
    error_set(err, "the case %s needs 1 to %d requests at once, or %g to %g a second", spec->name,
              MOST_CONCURRENCY, LOWEST_RATE, HIGHEST_RATE);
    return NAME_IS_INVALID;
}

static void add_params(const Case *spec, cJSON *params) {
    const Load *load = &spec->load;
    if (load->concurrency)
        cJSON_AddNumberToObject(params, "concurrency", (double)load->concurrency);
    else
        cJSON_AddNumberToObject(params, "rate", load->rate);
    json_add_size(params, "requests", case_requests(spec));
    cJSON_AddNumberToObject(params, "goal_ttft_s", load->goal_ttft_s);
    cJSON_AddNumberToObject(params, "goal_gap_s", load->goal_gap_s);
}

const Workload UNDER_LOAD_WORKLOAD = {
    .examples = "tg64@c8, pp32@c8, pp32+tg32@c8, tg64@r2.5, pp32@r2.5, pp32+tg32@r2.5",
    .exact_lengths = true,
    .feature = "requests at once",
    .read_name = read_name,
    .write_messages = fixed_lengths_write_messages,
    .add_params = add_params,
};
