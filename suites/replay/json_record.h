/* Reads one JSON object of a file to replay: an OpenAI request, a line of a batch, a ShareGPT conversation or
 * a line of a Mooncake trace. */
#pragma once

#include "suites/replay/record.h"

/* `block_tokens` is the length of a block of a trace's "hash_ids". Release `record` afterwards, even on
 * failure. An error quotes none of the user's messages. */
bool json_record_read(const char *text, size_t length, size_t block_tokens, Record *record, Error *err);
