/* Turns chat messages into a prompt, in the model's format. */
#pragma once

#include "common/formats/json.h"
#include "common/modelfile/vocab.h"

/* Appends the messages to `prompt`, followed by the start of the assistant's turn. The tokenizer adds BOS.
 * `tools` is a list of one or more in OpenAI's form, or NULL. */
bool chat_render(const Vocab *vocab, const cJSON *messages, const cJSON *tools, Buf *prompt, Error *err);
