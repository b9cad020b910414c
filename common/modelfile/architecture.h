/* How each supported architecture differs from Llama. */
#pragma once

#include <stddef.h>

#include "common/util/error.h"

typedef struct {
    const char *hub, *gguf; /* its model_type, and its general.architecture */
    bool biases;            /* on the queries, keys and values */
    bool head_norms;        /* each head of queries and keys is normalised */
    bool fused;             /* queries, keys and values are one tensor, and so are gate and up */
    bool turns_halves;      /* RoPE pairs a head's two halves in GGUF files too, as it does in safetensors */
} Architecture;

/* The first is Llama. */
extern const Architecture ARCHITECTURES[];

/* Gives its index. `name` may be NULL. */
bool architecture_find(const char *name, bool in_gguf, size_t *index, Error *err);
