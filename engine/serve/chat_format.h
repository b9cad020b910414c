/* The common chat formats, such as ChatML, Llama 3, Zephyr or [INST]. A model's Jinja template is not
 * executed, but recognised as one of these. */
#pragma once

#include "common/modelfile/vocab.h"

typedef enum { ROLE_SYSTEM, ROLE_USER, ROLE_ASSISTANT, ROLE_TOOL, ROLE_UNKNOWN } ChatRole;

typedef struct {
    const char *open, *close;
} TurnDelimiters;

typedef struct {
    const char *signature;           /* a text in the model's template that identifies the format */
    TurnDelimiters turns[ROLE_TOOL]; /* a ToolStyle has those of a tool's result */
    bool names_roles; /* turns start with their role, so the prompt ends by opening the assistant's */
    bool system_opens_user_turn; /* the system message is the start of the first user turn */
    bool trims;                  /* white space around the text of a turn is left out */
} ChatFormat;

/* NULL if the model has no template in a known format. */
const ChatFormat *chat_format_of(const Vocab *vocab);
/* Returns the text that ends an assistant's turn, or "". The model's file may not list that text as an end of
 * sequence. */
const char *chat_end_of_turn(const Vocab *vocab);
/* Some templates contain a literal system turn, as a default for chats without a system message. This appends
 * the text of that turn, if there is one. */
void chat_format_add_default_system(const ChatFormat *format, const char *template, Buf *prompt);
