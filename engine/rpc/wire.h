/* What a worker and its client say to each other. A message is a 32-bit type, a 32-bit length and that many
 * bytes, little-endian.
 *
 *   worker: CHALLENGE, random text       client: PROOF, its keyed hash       worker: OFFER, JSON
 *   then, once for each batch,           client: BATCH                       worker: RESULT
 *
 * A batch is a WireItem for each token, and then their hidden rows, unless the worker has the first layer. A
 * result is the hidden rows, or the wanted logits if it has the last, and then the nanoseconds that it
 * worked, in 64 bits. A worker may answer anything with FAILURE and a text, and then closes. */
#pragma once

#include <sys/uio.h>

#include "common/os/hash.h"
#include "engine/backend/backend.h"

enum { RPC_PROTOCOL = 1, LONGEST_TEXT = 4096 };
#define GREETING_TIMEOUT_S 5.0

typedef enum {
    WIRE_CHALLENGE = 0x50524B54,
    WIRE_PROOF,
    WIRE_OFFER,
    WIRE_BATCH,
    WIRE_RESULT,
    WIRE_FAILURE
} WireType;

typedef struct {
    int32_t token;
    uint32_t position, sequence, wants_logits;
} WireItem;

typedef struct {
    int fd;
    double patience_s; /* for one call, not counting time in which this process is stopped */
    Traffic traffic;   /* its bytes are counted here, and round trips by the caller */
} Wire;

/* Sends the two parts as one message. Either may be empty. */
bool wire_send(Wire *wire, WireType type, struct iovec first, struct iovec second, Error *err);
bool wire_send_text(Wire *wire, WireType type, const char *text, Error *err);
/* Reads the start of a message, which must have this type. A FAILURE becomes the error. */
bool wire_expect(Wire *wire, WireType type, size_t *length, Error *err);
bool wire_read(Wire *wire, void *bytes, size_t length, Error *err);
bool wire_expect_text(Wire *wire, WireType type, char text[LONGEST_TEXT], Error *err);

/* Where a batch through these layers has its input rows and its result. Either may be empty. */
struct iovec wire_input(const ModelShape *shape, const Batch *batch);
struct iovec wire_result(const ModelShape *shape, const Batch *batch);
/* From the shapes, the types and a little of each tensor, so that it is quick. */
Hash wire_fingerprint(const ModelFile *model);
