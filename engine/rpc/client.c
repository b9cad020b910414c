/* The rpc client's handshake, its checks on the worker's offer, and its round trips. */
#include "engine/rpc/client.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/net/socket.h"
#include "common/os/clock.h"
#include "common/util/alloc.h"
#include "common/util/secrets.h"
#include "common/util/text.h"

static bool handshake(RpcClient *client, cJSON **offer, Error *err) {
    const char *key = secrets_from_environment(API_KEY_VARIABLE);
    char text[LONGEST_TEXT];
    if (!wire_expect_text(&client->wire, WIRE_CHALLENGE, text, err))
        return false;
    Hash proof = hash_keyed(key ? key : "", text);
    if (!wire_send_text(&client->wire, WIRE_PROOF, proof.hex, err) ||
        !wire_expect_text(&client->wire, WIRE_OFFER, text, err))
        return false;
    *offer = json_parse(text, strlen(text));
    return json_number(*offer, "protocol", 0) == RPC_PROTOCOL ||
           FAIL(err, "it speaks another version of the protocol");
}

/* Closes any current connection, and does the handshake on `fd`, or on a new connection if `fd` is -1. */
static bool reconnect(RpcClient *client, int fd, cJSON **offer, Error *err) {
    Wire *wire = &client->wire;
    if (wire->fd >= 0)
        close(wire->fd);
    wire->fd = fd >= 0 ? fd : socket_connect(client->address, GREETING_TIMEOUT_S, err);
    /* The worker may first spend a whole timeout on a silent client that connected earlier, so wait longer
     * than that. */
    wire->timeout_s = 3 * GREETING_TIMEOUT_S;
    bool ok = wire->fd >= 0 && handshake(client, offer, err);
    wire->timeout_s = client->timeout_s;
    return ok;
}

static bool check_limit(const RpcClient *client, const char *option, size_t needed, Error *err) {
    double limit = json_number(client->offer, option, 0);
    return limit >= (double)needed ||
           FAIL(err, "it was started with --%s %.0f, and needs %zu", option, limit, needed);
}

/* The worker must use the same KV cache type and RoPE factors. Otherwise the split model would compute other
 * results than the whole model. */
static bool check_settings(const RpcClient *client, const ModelShape *shape, const BackendConfig *config,
                           Error *err) {
    const cJSON *settings = json_get(client->offer, "settings");
    const char *own = json_text(settings, json_get(settings, "kv_type") ? "kv_type" : "gpu_kv_type");
    WeightType asked;
    if (!backend_kv_type(config, &asked, err))
        return false;
    if (!text_equal(own, WEIGHT_TYPES[asked].name))
        return FAIL(err, "it has another --kv-type than %s", WEIGHT_TYPES[asked].name);
    bool is_long = json_number(client->offer, "context", 0) > (double)shape->n_ctx_orig;
    return !shape->n_ctx_orig || is_long == (config->context > shape->n_ctx_orig) ||
           FAIL(err, "its --context and ours must be on the same side of %zu, where RoPE changes",
                shape->n_ctx_orig);
}

static bool check_offer(RpcClient *client, const ModelFile *model, const BackendConfig *config, Error *err) {
    LayerRange *layers = &client->layers;
    if (!text_equal(json_text(client->offer, "model"), wire_fingerprint(model).hex))
        return FAIL(err, "it has another model");
    if (!json_size(client->offer, "first", &layers->first, err) ||
        !json_size(client->offer, "end", &layers->end, err))
        return false;
    if (layers->first >= layers->end || layers->end > model->shape.n_layers)
        return FAIL(err, "it offers layers that the model does not have");
    return check_limit(client, "context", config->context, err) &&
           check_limit(client, "batch", config->batch, err) &&
           check_limit(client, "slots", config->sequences, err) &&
           check_settings(client, &model->shape, config, err);
}

bool rpc_client_open(RpcClient *client, const char *address, int fd, double timeout_s, const ModelFile *model,
                     const BackendConfig *config, Error *err) {
    *client = (RpcClient){.address = xstrdup(address),
                          .timeout_s = timeout_s,
                          .wire.fd = -1,
                          .shape = &model->shape,
                          .items = xcalloc(config->batch, sizeof(WireItem))};
    return (reconnect(client, fd, &client->offer, err) && check_offer(client, model, config, err)) ||
           FAIL_IN(err, "the rpc worker %s", address);
}

/* Shuts the connection down, so that a late result is not mistaken for the next message's. */
static bool give_up(const RpcClient *client, Error *err) {
    shutdown(client->wire.fd, SHUT_RDWR);
    return FAIL_IN(err, "the rpc worker %s", client->address);
}

bool rpc_client_reconnect(RpcClient *client, bool *kv_lost, Error *err) {
    if (client->wire.fd >= 0 && !socket_is_closed(client->wire.fd))
        return true;
    /* Even a worker that only dropped this client may have served another one since. */
    *kv_lost = true;
    cJSON *offer = NULL;
    bool ok = reconnect(client, -1, &offer, err);
    if (ok && !cJSON_Compare(offer, client->offer, true))
        ok = FAIL(err, "it has been restarted with other settings");
    cJSON_Delete(offer);
    return ok || give_up(client, err);
}

/* Reads the worker's answer into `result`, and how long the worker computed into `*worked_ns`. */
static bool read_result(Wire *wire, struct iovec result, int64_t *worked_ns, Error *err) {
    size_t length = 0, expected = result.iov_len + sizeof *worked_ns;
    if (!wire_expect(wire, WIRE_RESULT, &length, err))
        return false;
    if (length != expected)
        return FAIL(err, "it sent %zu bytes in place of %zu", length, expected);
    return wire_read(wire, result.iov_base, result.iov_len, err) &&
           wire_read(wire, worked_ns, sizeof *worked_ns, err);
}

static bool round_trip(RpcClient *client, WireType type, struct iovec first, struct iovec second,
                       struct iovec result, Error *err) {
    Wire *wire = &client->wire;
    wire->traffic.round_trips++;
    int64_t worked_ns = 0, began_ns = clock_now_ns();
    if (!wire_send(wire, type, first, second, err) || !read_result(wire, result, &worked_ns, err))
        return give_up(client, err);
    wire->traffic.transit_ns += MAX(clock_now_ns() - began_ns - MAX(worked_ns, 0), 0);
    return true;
}

bool rpc_client_forward(RpcClient *client, const Batch *batch, Error *err) {
    WireWants output = batch->embeddings ? WANTS_EMBEDDING : WANTS_LOGITS;
    for (size_t i = 0; i < batch->count; i++) {
        const BatchItem *item = &batch->items[i];
        client->items[i] = (WireItem){item->token, item->position, item->sequence,
                                      item->wants_logits ? output : WANTS_NOTHING};
    }
    struct iovec items = {client->items, batch->count * sizeof(WireItem)};
    return round_trip(client, WIRE_BATCH, items, wire_input(client->shape, batch),
                      wire_result(client->shape, batch), err);
}

bool rpc_client_copy_prefix(RpcClient *client, PrefixCopy copy, Error *err) {
    struct iovec nothing = {0};
    return round_trip(client, WIRE_COPY, (struct iovec){&copy, sizeof copy}, nothing, nothing, err);
}

void rpc_client_close(RpcClient *client) {
    if (client->wire.fd >= 0)
        close(client->wire.fd);
    cJSON_Delete(client->offer);
    free(client->items);
    free(client->address);
}
