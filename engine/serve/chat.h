/* Turns chat messages into a prompt. Templates are not run: a model's own is recognised as one of the common
 * families, which are ChatML, Llama 3, Zephyr and [INST]. */
#pragma once

#include "common/formats/json.h"
#include "common/modelfile/vocab.h"

/* Appends the messages, and the start of the assistant's turn. BOS is left to the tokenizer. */
bool chat_render(const Vocab *vocab, const cJSON *messages, Buf *prompt, Error *err);
/* What ends a turn, which the model's file may not name as an end of sequence; or "". */
const char *chat_closer(const Vocab *vocab);
