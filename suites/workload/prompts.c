#include "suites/workload/prompts.h"

#include <string.h>

#include "common/embedded/embedded.h"
#include "common/os/entropy.h"
#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

void prompts_init(Prompts *prompts) {
    *prompts = (Prompts){0};
    strings_split(&prompts->openers, embedded_text("suites/text/openers.txt"), " \r\n");
    strings_split(&prompts->passages, embedded_text("suites/text/passages.txt"), "\r\n");
}

static const char PLACE_FILE[] = "next-prompt";

int64_t prompts_fresh_seed(const Prompts *prompts) {
    int64_t seed = (int64_t)(entropy_bits() >> 34), cycle = (int64_t)prompts->openers.count, place = 0;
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

const char *prompts_opening_word(const Prompts *prompts, size_t opener) {
    return prompts->openers.items[opener % prompts->openers.count];
}

/* Little more text is made than is needed, since the target's time to tokenise it is measured too. */
char *prompts_text(const Prompts *prompts, size_t opener, size_t words, Rng *rng) {
    const Strings *passages = &prompts->passages;
    Buf text = {0};
    buf_printf(&text, "%s-%s notes.", prompts_opening_word(prompts, opener),
               prompts_opening_word(prompts, rng_below(rng, prompts->openers.count)));
    for (size_t passage = rng_below(rng, passages->count); words; passage++) {
        const char *at = passages->items[passage % passages->count];
        for (char separator = '\n'; *at && words; words--) {
            size_t length = strcspn(at, " ");
            buf_putc(&text, separator);
            buf_add(&text, at, length);
            at += length + strspn(at + length, " ");
            separator = ' ';
        }
    }
    return buf_take(&text);
}

char *prompts_about(const Prompts *prompts, size_t opener, int64_t tokens, const char *ending, Rng *rng) {
    /* The title has about six tokens, and our prose has five words for every six tokens. */
    char *prose = prompts_text(prompts, opener, (size_t)MAX(5 * (tokens - 6) / 6, 1), rng);
    char *text = xprintf("%s%s%s", prose, *ending ? "\n" : "", ending);
    free(prose);
    return text;
}

void prompts_release(Prompts *prompts) {
    strings_release(&prompts->openers);
    strings_release(&prompts->passages);
}
