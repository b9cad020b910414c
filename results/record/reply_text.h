/* The text of one reply. Order: reply_text_add for each piece, reply_text_close, and always
 * reply_text_release. */
#pragma once

#include "common/util/buf.h"
#include "common/util/hash.h"

/* The faults that make a text useless, with the worst last. Stores hold their names. */
typedef enum { TEXT_SOUND, TEXT_REPEATED, TEXT_INVALID, TEXT_EMPTY } TextFault;

enum { TEXT_KEPT_BYTES = 160 };

/* Zeroed, it is empty. */
typedef struct {
    Buf kept; /* the text so far; after reply_text_close, only its first TEXT_KEPT_BYTES */
    /* Set by reply_text_close, from the whole text. */
    size_t bytes;
    Hash hash;
    TextFault fault;
} ReplyText;

void reply_text_add(ReplyText *reply, const char *piece);
/* `tokens` is how many the target counted for the text. */
void reply_text_close(ReplyText *reply, size_t tokens);
/* NULL for TEXT_SOUND. */
const char *reply_text_fault_name(TextFault fault);
/* Whether the two texts are the same, and not empty. */
bool reply_texts_are_equal(const ReplyText *a, const ReplyText *b);
/* The length of the shorter kept text if the other begins with it, and otherwise 0. */
size_t reply_texts_shared_prefix(const ReplyText *a, const ReplyText *b);
void reply_text_release(ReplyText *reply);
