#include "suites/prompts.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/rng.h"
#include "suites/builtin.h"

void prompts_init(Prompts *prompts) {
    *prompts = (Prompts){0};
    strings_split(&prompts->openers, builtin_text("text/openers.txt"), " \r\n");
    strings_split(&prompts->passages, builtin_text("text/passages.txt"), "\r\n");
}

int64_t prompts_fresh_seed(const Prompts *prompts, uint64_t entropy, uint64_t used) {
    return (int64_t)(entropy % 1000000 * prompts->openers.count + used % prompts->openers.count);
}

/* A title and then `words` words. Every word is at least one token, and little more than needed is sent,
 * since the target's time to tokenise it is measured too. */
static char *write_text(const Prompts *prompts, size_t opener, size_t words, Rng *rng) {
    const Strings *openers = &prompts->openers, *passages = &prompts->passages;
    Buf text = {0};
    buf_printf(&text, "%s-%s notes.", openers->items[opener % openers->count],
               openers->items[rng_below(rng, openers->count)]);
    for (size_t passage = rng_below(rng, passages->count); words; passage++) {
        const char *at = passages->items[passage % passages->count];
        for (char gap = '\n'; *at && words; gap = ' ', words--) {
            size_t length = strcspn(at, " ");
            buf_putc(&text, gap);
            buf_add(&text, at, length);
            at += length + strspn(at + length, " ");
        }
    }
    return buf_take(&text);
}

Request prompts_request(const Prompts *prompts, const Case *spec, int64_t seed, size_t number) {
    Rng rng = rng_stream((uint64_t)seed, number);
    size_t opener = (size_t)seed + number;
    Request request = {.number = number,
                       .prompt_tokens = spec->prompt_tokens,
                       .context_tokens = spec->depth,
                       .max_tokens = spec->tokens,
                       .seed = (uint32_t)(rng_next(&rng) >> 33),
                       .sampling = spec->sampling};
    request.prompt = write_text(prompts, opener, spec->prompt_tokens, &rng);
    request.context = spec->depth ? write_text(prompts, opener, spec->depth, &rng) : NULL;
    return request;
}

void request_release(Request *request) {
    free(request->prompt);
    free(request->context);
    *request = (Request){0};
}

void prompts_release(Prompts *prompts) {
    strings_release(&prompts->openers);
    strings_release(&prompts->passages);
}
