/* A tokenizer's data, in the same form whether it came from a GGUF file or from tokenizer.json. */
#pragma once

#include "common/modelfile/gguf.h"

/* The numbers are those of GGUF's tokenizer.ggml.token_type. */
typedef enum {
    TOKEN_NORMAL = 1,
    TOKEN_UNKNOWN,
    TOKEN_CONTROL,
    TOKEN_USER_DEFINED,
    TOKEN_UNUSED,
    TOKEN_BYTE,
} TokenType;

#define NO_TOKEN (-1)
#define CHAT_TEMPLATE_FILE "chat_template.jinja"
enum { MOST_SPLIT_PATTERNS = 4, LARGEST_VOCAB = 1 << 21, LONGEST_TOKEN = 4096, LONGEST_TEMPLATE = 1 << 20 };

/* How byte-level BPE splits text into words before merging. Each regular expression in turn splits the pieces
 * that the earlier ones left. */
typedef struct {
    const char *name; /* GGUF's tokenizer.ggml.pre */
    const char *patterns[MOST_SPLIT_PATTERNS];
    bool ignore_merges; /* a word that is itself a token is taken whole, without merging */
    bool usually_adds_bos;
} PreTokenizer;

/* The supported pre-tokenizers. The first is GPT-2's, and a zeroed row ends the table. */
extern const PreTokenizer PRE_TOKENIZERS[];

/* Where SentencePiece adds a leading space: nowhere, before each stretch of text between added tokens, or
 * only at the start of the text. */
typedef enum { PREFIX_NEVER, PREFIX_EACH_PART, PREFIX_START_ONCE } SpacePrefix;

typedef struct {
    Strings tokens;
    uint8_t *types;
    const PreTokenizer *pre_tokenizer; /* for byte-level BPE; NULL means SentencePiece */
    Strings merges;                    /* BPE: "left right", by rank */
    float *scores;                     /* SentencePiece: a token with a higher score is merged first */
    Strings rstrip_tokens;             /* added tokens that absorb the white space after them */
    SpacePrefix space_prefix;
    int32_t bos, eos, eot, unknown;
    bool add_bos;
    char *chat_template;
} Vocab;

/* Release `vocab` after either of these two functions, even on failure. */
bool vocab_from_gguf(Vocab *vocab, const Gguf *gguf, Error *err);
/* Reads a tokenizer.json, and the configuration files beside it. */
bool vocab_from_json(Vocab *vocab, const char *path, Error *err);

/* Starts an empty vocabulary with no special tokens. */
void vocab_init(Vocab *vocab);
/* Takes ownership of `text`. */
void vocab_add(Vocab *vocab, char *text, TokenType type, float score);
/* Adds unused tokens until there are `count`. */
void vocab_pad(Vocab *vocab, size_t count);
/* Drops added tokens from the end, while there are more than `count` tokens and the last has no special job.
 * The small Gemma 3 models have no weights for their tokenizer's image token. */
void vocab_drop_added(Vocab *vocab, size_t count);
/* Refuses a very long token or chat template. The time to encode a byte grows with the longest token, and the
 * time to render a chat grows with the template. */
bool vocab_check_lengths(const Vocab *vocab, Error *err);
/* Finds the end-of-turn token by its usual names, since many files do not say which token it is. */
void vocab_guess_eot(Vocab *vocab);
void vocab_release(Vocab *vocab);

/* The character that stands for `byte` in a byte-level BPE token. */
uint32_t vocab_byte_symbol(uint8_t byte);
