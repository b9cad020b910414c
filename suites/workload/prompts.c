#include "suites/workload/prompts.h"

#include <string.h>

#include "common/embedded/embedded.h"
#include "common/os/entropy.h"
#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/rng.h"
#include "common/util/text.h"

void prompts_init(Prompts *prompts) {
    *prompts = (Prompts){0};
    strings_split(&prompts->openers, embedded_text("suites/text/openers.txt"), " \r\n");
    strings_split(&prompts->passages, embedded_text("suites/text/passages.txt"), "\r\n");
}

static const char PLACE_FILE[] = "next-prompt";

int64_t prompts_fresh_seed(const Prompts *prompts) {
    int64_t seed = (int64_t)(rng_entropy() >> 34), cycle = (int64_t)prompts->openers.count, place = 0;
    char *path = path_in_cache(PLACE_FILE);
    Buf text = {0};
    Error ignored;
    if (file_read(path, 32, &text, &ignored) && text_to_integer(text.data, &place) && place >= 0)
        seed += place % cycle - seed % cycle;
    buf_release(&text);
    free(path);
    return seed;
}

void prompts_remember(const Prompts *prompts, int64_t seed, size_t requests) {
    char *path = path_in_cache(PLACE_FILE),
         *text = xprintf("%zu", ((size_t)seed + requests) % prompts->openers.count);
    Error ignored;
    file_write(path, text, &ignored);
    free(text);
    free(path);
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
    Request request = {.prompts = prompts,
                       .number = number,
                       .opener = opener,
                       .has_prompt = spec->has_prompt,
                       .reconnects = spec->reconnects,
                       .prompt_tokens = spec->prompt_tokens,
                       .context_tokens = spec->depth,
                       .max_tokens = spec->tokens,
                       .seed = (uint32_t)(rng_next(&rng) >> 33),
                       .sampling = spec->sampling};
    request.prompt = write_text(prompts, opener, spec->prompt_tokens, &rng);
    request.context = spec->depth ? write_text(prompts, opener, spec->depth, &rng) : NULL;
    return request;
}

const char *request_opener(const Request *request, size_t shift) {
    const Strings *openers = &request->prompts->openers;
    return openers->items[(request->opener + shift) % openers->count];
}

Request request_first_like(const Request *request) {
    Case spec = {.prompt_tokens = request->prompt_tokens, .depth = request->context_tokens};
    return prompts_request(request->prompts, &spec, (int64_t)(request->opener - request->number), 0);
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
