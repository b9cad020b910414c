/* Turns chat messages into a prompt. The model's Jinja template is not executed. Instead it is recognised as
 * one of the common formats, such as ChatML, Llama 3, Zephyr or [INST]. */
#pragma once

#include "common/formats/json.h"
#include "common/modelfile/vocab.h"

/* Whether the model has a template in one of those formats. */
bool chat_is_known(const Vocab *vocab);
/* Appends the messages to `prompt`, followed by the start of the assistant's turn. The tokenizer adds BOS. */
bool chat_render(const Vocab *vocab, const cJSON *messages, Buf *prompt, Error *err);
/* Returns the text that ends an assistant's turn, or "". The model's file may not list that text as an end of
 * sequence. */
const char *chat_end_of_turn(const Vocab *vocab);
