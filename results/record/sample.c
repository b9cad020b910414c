#include "results/record/sample.h"

#include <math.h>

#include "common/util/alloc.h"

Arrival *sample_add_arrival(Sample *sample, int64_t at_ns, size_t tokens) {
    if (!sample->arrival_count || sample->arrivals[sample->arrival_count - 1].at_ns != at_ns)
        PUSH(sample->arrivals, sample->arrival_count)->at_ns = at_ns;
    Arrival *arrival = &sample->arrivals[sample->arrival_count - 1];
    arrival->tokens += tokens;
    sample->tokens += tokens;
    return arrival;
}

/* How many more bytes an arrival has than its tokens account for. The result is never 0, so that the extra
 * tokens can always be divided in proportion to it. */
static double surplus(const Arrival *arrival, double bytes_per_token) {
    return fmax((double)arrival->bytes - (double)arrival->tokens * bytes_per_token, 1e-6);
}

/* For a stream whose chunks held several tokens. The chunks with the most text get the extra tokens. */
static void add_tokens(Sample *sample, size_t extra) {
    double bytes_per_token = 0, all = 0, so_far = 0;
    for (size_t i = 0; i < sample->arrival_count; i++)
        bytes_per_token += (double)sample->arrivals[i].bytes / (double)(sample->tokens + extra);
    for (size_t i = 0; i < sample->arrival_count; i++)
        all += surplus(&sample->arrivals[i], bytes_per_token);
    for (size_t i = 0, given = 0; i < sample->arrival_count; i++) {
        so_far += surplus(&sample->arrivals[i], bytes_per_token);
        size_t due = (size_t)lround((double)extra * so_far / all);
        sample->arrivals[i].tokens += due - given;
        given = due;
    }
}

/* For a stream whose chunks were parts of tokens. A token counts as arrived with its last part, except that
 * the first token keeps the time of the very first chunk. */
static void thin_tokens(Sample *sample, size_t tokens) {
    size_t kept = 0;
    for (size_t i = 0, parts = 0, given = 0, bytes = 0; i < sample->arrival_count; i++) {
        parts += sample->arrivals[i].tokens;
        bytes += sample->arrivals[i].bytes;
        size_t due = MAX(parts * tokens / sample->tokens, 1);
        if (due > given) {
            sample->arrivals[kept++] = (Arrival){sample->arrivals[i].at_ns, due - given, bytes};
            bytes = 0;
        }
        given = due;
    }
    sample->arrival_count = kept;
}

void sample_recount(Sample *sample, size_t tokens) {
    /* A few tokens without text are usual, so a difference of up to 5% does not make the counts estimates. */
    size_t difference = MAX(tokens, sample->tokens) - MIN(tokens, sample->tokens);
    if (20 * difference > tokens && sample->arrival_count > 1)
        sample->flags |= SAMPLE_ESTIMATED;
    if (tokens > sample->tokens)
        add_tokens(sample, tokens - sample->tokens);
    else if (tokens < sample->tokens)
        thin_tokens(sample, tokens);
    sample->tokens = tokens;
}

double sample_tokens_for(const Sample *sample, size_t bytes) {
    double tokens = 0;
    for (const Arrival *each = sample->arrivals; bytes && each < sample->arrivals + sample->arrival_count;
         each++) {
        size_t taken = MIN(each->bytes, bytes);
        tokens +=
            each->bytes ? ceil((double)(each->tokens * taken) / (double)each->bytes) : (double)each->tokens;
        bytes -= taken;
    }
    return tokens;
}

const Sample *sample_request(const Sample *sample, size_t index) {
    if (index < sample->earlier_count)
        return &sample->earlier[index];
    if (!sample->round)
        return index == sample->earlier_count ? sample : NULL;
    return index < sample->round->count ? &sample->round->attempts[index].sample : NULL;
}

bool prompt_lengths_differ(size_t a, size_t b) {
    size_t longer = MAX(a, b), shorter = MIN(a, b);
    return shorter && longer - shorter > MAX(longer / 50, 1);
}

static void release_request(Sample *sample) {
    free(sample->arrivals);
    cJSON_Delete(sample->phases_ns);
    cJSON_Delete(sample->counters);
    cJSON_Delete(sample->logprobs);
    reply_text_release(&sample->output);
    free(sample->window_summary);
    *sample = (Sample){0};
}

void sample_release(Sample *sample) {
    Round *round = sample->round;
    for (size_t i = 0; round && i < round->count; i++) {
        release_request(&round->attempts[i].sample);
        free(round->attempts[i].failure);
    }
    if (round)
        free(round->attempts);
    free(round);
    for (size_t i = 0; i < sample->earlier_count; i++)
        release_request(&sample->earlier[i]);
    free(sample->earlier);
    release_request(sample);
}
