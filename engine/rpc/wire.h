/* The protocol between an rpc worker and its client. A message is a 32-bit type, a 32-bit length and that
 * many bytes, all little-endian.
 *
 *   1. worker: CHALLENGE, a random text
 *   2. client: PROOF, the hash of that text keyed with the API key
 *   3. worker: OFFER, JSON that describes its model, layers and limits
 *   4. any number of times, client: BATCH or COPY, and worker: RESULT
 *
 * A BATCH holds a WireItem for each token. The tokens' hidden states follow, unless the worker has the
 * model's first layer. A RESULT holds the hidden states, or the requested logits or embeddings if the worker
 * has the last layer, and then the worker's computing time as 64-bit nanoseconds. A COPY holds a PrefixCopy,
 * and its RESULT only the time. A worker may answer any message with FAILURE and a text, and then closes the
 * connection. */
#pragma once

#include <sys/uio.h>

#include "common/util/hash.h"
#include "engine/backend/backend.h"

enum { RPC_PROTOCOL = 3, LONGEST_TEXT = 4096 };
#define GREETING_TIMEOUT_S 5.0

typedef enum {
    WIRE_CHALLENGE = 0x50524B54,
    WIRE_PROOF,
    WIRE_OFFER,
    WIRE_BATCH,
    WIRE_RESULT,
    WIRE_FAILURE,
    WIRE_COPY
} WireType;

/* If any item of a batch wants an embedding, every item that wants something gets one. */
typedef enum { WANTS_NOTHING, WANTS_LOGITS, WANTS_EMBEDDING } WireWants;

typedef struct {
    int32_t token;
    uint32_t position, sequence;
    uint32_t wants; /* a WireWants */
} WireItem;

typedef struct {
    int fd;
    double timeout_s;   /* for one call; time in which this process is stopped does not count */
    RpcTraffic traffic; /* these functions count the bytes, and the caller counts the round trips */
} Wire;

/* Sends the two parts as one message. Either may be empty. */
bool wire_send(Wire *wire, WireType type, struct iovec first, struct iovec second, Error *err);
bool wire_send_text(Wire *wire, WireType type, const char *text, Error *err);
/* Reads the header of a message, which must have the type `*type` or `other`, and sets `*type`. If a FAILURE
 * comes instead, its text becomes the error. */
bool wire_expect_either(Wire *wire, WireType *type, WireType other, size_t *length, Error *err);
bool wire_expect(Wire *wire, WireType type, size_t *length, Error *err);
bool wire_read(Wire *wire, void *bytes, size_t length, Error *err);
bool wire_expect_text(Wire *wire, WireType type, char text[LONGEST_TEXT], Error *err);

/* The buffers that hold a batch's input and its result, which depend on the batch's layers. Either may be
 * empty. */
struct iovec wire_input(const ModelShape *shape, const Batch *batch);
struct iovec wire_result(const ModelShape *shape, const Batch *batch);
/* A hash that identifies a model. To be quick, it covers only the hyperparameters, the types and one row of
 * each tensor, and of the experts only the first. */
Hash wire_fingerprint(const ModelFile *model);
