/* Finds how many tokens of a prompt llama-server had cached, which its timing lines leave out. Two other
 * lines of the same task tell:
 *
 *     slot update_slots: id  0 | task 10 | new prompt, n_ctx_slot = 32768, n_keep = 0, task.n_tokens = 30500
 *     slot      release: id  0 | task 10 | stop processing: n_tokens = 30599, truncated = 0
 */
#pragma once

#include <stddef.h>

enum { MOST_SLOTS = 256 };

/* Set `text` and `length`, and leave the rest zeroed. */
typedef struct {
    const char *text;
    size_t length;
    size_t scanned; /* the offset up to which "new prompt" lines were read */
    struct {
        double task, tokens;
    } prompts[MOST_SLOTS]; /* the last of those lines, as a ring */
    size_t prompt_count;
} ServerLog;

typedef struct {
    size_t at;           /* the offset of its "prompt eval" line */
    double task;         /* NaN if the text is not llama-server's */
    double computed;     /* the prompt's tokens that were not cached */
    double whole_prompt; /* NaN if no line gives it */
} ServerRequest;

/* Describes the request whose "prompt eval" line is at offset `at`. Call it in the order of the text. `from`
 * is the end of the timing line before, and `task` is NaN unless this line names it. */
ServerRequest server_log_request(ServerLog *log, size_t from, size_t at, double task, double computed);
/* The request's cached tokens, or 0 if the log does not tell. `generated` is NaN if it is not known. */
double server_log_depth(const ServerLog *log, const ServerRequest *request, double generated);
