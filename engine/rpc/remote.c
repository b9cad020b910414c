#include "engine/rpc/remote.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/net/socket.h"
#include "common/os/clock.h"
#include "common/util/alloc.h"
#include "common/util/secrets.h"
#include "common/util/text.h"

static bool greet(Remote *remote, cJSON **offer, Error *err) {
    const char *key = secrets_from_environment(API_KEY_VARIABLE);
    char text[LONGEST_TEXT];
    if (!wire_expect_text(&remote->wire, WIRE_CHALLENGE, text, err))
        return false;
    Hash proof = hash_keyed(key ? key : "", text);
    if (!wire_send_text(&remote->wire, WIRE_PROOF, proof.hex, err) ||
        !wire_expect_text(&remote->wire, WIRE_OFFER, text, err))
        return false;
    *offer = json_parse(text, strlen(text));
    return json_number(*offer, "protocol", 0) == RPC_PROTOCOL ||
           FAIL(err, "it speaks another version of the protocol");
}

/* Takes over `fd`, or connects if that is -1. */
static bool connect_anew(Remote *remote, int fd, cJSON **offer, Error *err) {
    Wire *wire = &remote->wire;
    if (wire->fd >= 0)
        close(wire->fd);
    wire->fd = fd >= 0 ? fd : socket_connect(remote->address, GREETING_TIMEOUT_S, err);
    /* Longer than the worker waits for a silent client that came first. */
    wire->patience_s = 3 * GREETING_TIMEOUT_S;
    bool ok = wire->fd >= 0 && greet(remote, offer, err);
    wire->patience_s = remote->patience_s;
    return ok;
}

static bool has_room(const Remote *remote, const char *option, size_t needed, Error *err) {
    double room = json_number(remote->offer, option, 0);
    return room >= (double)needed ||
           FAIL(err, "it was started with --%s %.0f, and needs %zu", option, room, needed);
}

/* Otherwise the layers would not compute one model. */
static bool check_settings(const Remote *remote, const ModelShape *shape, const BackendConfig *config,
                           Error *err) {
    const cJSON *settings = json_get(remote->offer, "settings");
    const char *own = json_text(settings, json_get(settings, "kv_type") ? "kv_type" : "gpu_kv_type");
    WeightType asked;
    if (!backend_kv_type(config, &asked, err))
        return false;
    if (!text_equal(own, WEIGHT_TYPES[asked].name))
        return FAIL(err, "it has another --kv-type than %s", WEIGHT_TYPES[asked].name);
    bool is_long = json_number(remote->offer, "context", 0) > (double)shape->short_context;
    return !shape->short_context || is_long == (config->context > shape->short_context) ||
           FAIL(err, "its --context and ours must be on the same side of %zu, where RoPE changes",
                shape->short_context);
}

static bool check_offer(Remote *remote, const ModelFile *model, const BackendConfig *config, Error *err) {
    LayerRange *layers = &remote->layers;
    return (text_equal(json_text(remote->offer, "model"), wire_fingerprint(model).hex) ||
            FAIL(err, "it has another model")) &&
           json_size(remote->offer, "first", &layers->first, err) &&
           json_size(remote->offer, "end", &layers->end, err) &&
           ((layers->first < layers->end && layers->end <= model->shape.layers) ||
            FAIL(err, "it offers layers that the model does not have")) &&
           has_room(remote, "context", config->context, err) &&
           has_room(remote, "batch", config->batch, err) &&
           has_room(remote, "slots", config->sequences, err) &&
           check_settings(remote, &model->shape, config, err);
}

bool remote_open(Remote *remote, const char *address, int fd, double patience_s, const ModelFile *model,
                 const BackendConfig *config, Error *err) {
    *remote = (Remote){.address = xstrdup(address),
                       .patience_s = patience_s,
                       .wire.fd = -1,
                       .shape = &model->shape,
                       .items = xcalloc(config->batch, sizeof(WireItem))};
    return (connect_anew(remote, fd, &remote->offer, err) && check_offer(remote, model, config, err)) ||
           FAIL_IN(err, "the rpc worker %s", address);
}

static bool needs_cache(const Batch *batch) {
    for (const BatchItem *item = batch->items; item < batch->items + batch->count; item++)
        if (item->position && (item == batch->items || item->sequence != item[-1].sequence))
            return true;
    return false;
}

/* A worker drops an idle client, and may have been restarted. That does no harm between two requests. */
static bool stay_connected(Remote *remote, const Batch *batch, Error *err) {
    if (needs_cache(batch) || (remote->wire.fd >= 0 && !socket_is_closed(remote->wire.fd)))
        return true;
    cJSON *offer = NULL;
    bool ok =
        connect_anew(remote, -1, &offer, err) && (cJSON_Compare(offer, remote->offer, true) ||
                                                  FAIL(err, "it has been started anew with other settings"));
    cJSON_Delete(offer);
    return ok;
}

bool remote_forward(Remote *remote, const Batch *batch, Error *err) {
    for (size_t i = 0; i < batch->count; i++) {
        const BatchItem *item = &batch->items[i];
        remote->items[i] = (WireItem){item->token, item->position, item->sequence, item->wants_logits};
    }
    Wire *wire = &remote->wire;
    struct iovec items = {remote->items, batch->count * sizeof(WireItem)},
                 result = wire_result(remote->shape, batch);
    size_t length = 0;
    wire->traffic.round_trips++;
    int64_t worked_ns = 0, began_ns = clock_now_ns();
    if (stay_connected(remote, batch, err) &&
        wire_send(wire, WIRE_BATCH, items, wire_input(remote->shape, batch), err) &&
        wire_expect(wire, WIRE_RESULT, &length, err) &&
        (length == result.iov_len + sizeof worked_ns ||
         FAIL(err, "it sent %zu bytes in place of %zu", length, result.iov_len + sizeof worked_ns)) &&
        wire_read(wire, result.iov_base, result.iov_len, err) &&
        wire_read(wire, &worked_ns, sizeof worked_ns, err)) {
        wire->traffic.transit_ns += MAX(clock_now_ns() - began_ns - MAX(worked_ns, 0), 0);
        return true;
    }
    /* A late result must not be taken for the next batch's. */
    shutdown(wire->fd, SHUT_RDWR);
    return FAIL_IN(err, "the rpc worker %s", remote->address);
}

void remote_close(Remote *remote) {
    if (remote->wire.fd >= 0)
        close(remote->wire.fd);
    cJSON_Delete(remote->offer);
    free(remote->items);
    free(remote->address);
}
