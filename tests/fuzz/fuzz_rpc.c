/* Fuzzes both ends of the rpc protocol, over a socket pair. The first byte chooses the end and the worker's
 * layers, and the remaining bytes are what the other end sends. */
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/util/alloc.h"
#include "engine/cpu/cpu.h"
#include "engine/rpc/client.h"
#include "engine/rpc/worker.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/model.h"

/* A socket's buffer holds at least this much, so the whole input can be written before it is read. */
enum { LONGEST_INPUT = 8000 };

static const LayerRange RANGES[] = {{0, 3}, {0, 1}, {1, 2}, {2, 3}};

/* Makes a socket pair in which ends[0] reads these bytes, and then the end of its input. */
static void connect_to(int ends[2], const void *bytes, size_t size) {
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && fcntl(ends[1], F_SETFL, O_NONBLOCK) == 0);
    REQUIRE(write(ends[1], bytes, size) == (ssize_t)size && shutdown(ends[1], SHUT_WR) == 0);
}

/* Requires that the code under test has sent one whole message of this type. */
static void expect_message(int fd, WireType type) {
    static char bytes[LONGEST_INPUT];
    Wire wire = {.fd = fd};
    size_t length = 0;
    Error err;
    REQUIRE(wire_expect(&wire, type, &length, &err) && length <= sizeof bytes &&
            wire_read(&wire, bytes, length, &err));
}

static void run_worker(LayerRange layers, const char *key, const uint8_t *data, size_t size) {
    const Engine *engine = fuzz_engine();
    BackendConfig config = engine->backend.config;
    config.layers = layers;
    config.sequences = 2;
    Backend backend;
    RpcWorker worker;
    Error err = {0};
    REQUIRE(backend_open(&backend, &CPU_BACKEND, &engine->file, &config, &err) &&
            rpc_worker_open(&worker, &backend, &engine->file, &err));
    int ends[2];
    connect_to(ends, data, size);
    Wire wire = {.fd = ends[0]};
    if (rpc_worker_admit(&worker, &wire, key, &err)) {
        REQUIRE(!key);
        expect_message(ends[1], WIRE_CHALLENGE);
        expect_message(ends[1], WIRE_OFFER);
        while (rpc_worker_answer(&worker, &wire, &err))
            expect_message(ends[1], WIRE_RESULT);
        REQUIRE(read(ends[1], &(char){0}, 1) < 0);
    }
    close(ends[0]);
    close(ends[1]);
    rpc_worker_close(&worker);
    backend_close(&backend);
}

static void send_batches(RpcClient *remote, int peer, const ModelShape *shape) {
    REQUIRE(remote->layers.first < remote->layers.end && remote->layers.end <= shape->n_layers);
    float *hidden_states = xcalloc(shape->d_model, sizeof(float)),
          *logits = xcalloc(shape->n_vocab, sizeof(float));
    expect_message(peer, WIRE_PROOF);
    BatchItem item = {0};
    while (rpc_client_forward(remote, &(Batch){&item, 1, remote->layers, hidden_states, logits, NULL},
                              &(Error){0})) {
        expect_message(peer, WIRE_BATCH);
        item.wants_logits = !item.wants_logits;
    }
    REQUIRE(remote->wire.traffic.transit_ns >= 0);
    free(hidden_states);
    free(logits);
}

static void run_client(const uint8_t *data, size_t size) {
    static Hash fingerprint;
    const Engine *engine = fuzz_engine();
    fingerprint = *fingerprint.hex ? fingerprint : wire_fingerprint(&engine->file);
    /* No mutation would find the model's fingerprint, so a run of '@' of the same length is replaced by
     * it. */
    char *input = fuzz_text(data, size);
    Hash placeholder = {0};
    size_t length = strlen(fingerprint.hex);
    char *place = memmem(input, size, memset(placeholder.hex, '@', length), length);
    if (place)
        memcpy(place, fingerprint.hex, length);
    int ends[2];
    connect_to(ends, input, size);
    RpcClient remote;
    if (rpc_client_open(&remote, "a pair", ends[0], 0, &engine->file, &engine->backend.config, &(Error){0}))
        send_batches(&remote, ends[1], &engine->file.shape);
    rpc_client_close(&remote);
    close(ends[1]);
    free(input);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!size || size > LONGEST_INPUT)
        return 0;
    size_t choice = *data % (COUNT_OF(RANGES) + 2);
    if (choice > COUNT_OF(RANGES))
        run_client(data + 1, size - 1);
    else
        run_worker(RANGES[choice % COUNT_OF(RANGES)], choice == COUNT_OF(RANGES) ? "key" : NULL, data + 1,
                   size - 1);
    return 0;
}
