/* Sends and receives rpc messages on a non-blocking socket, with timeouts. */
#include "engine/rpc/wire.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "common/os/clock.h"
#include "common/os/interrupt.h"
#include "common/util/alloc.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are sent as they lie in memory");

typedef struct {
    uint32_t type, length;
} WireHeader;

/* Call this after a send or a receive has failed. It waits until the socket may be ready. Each wait adds at
 * most a second to `*waited_ns`, so stopping this process does not cause a timeout. */
static bool wait_for_socket(const Wire *wire, short event, int64_t *waited_ns, Error *err) {
    if (errno != EAGAIN && errno != EINTR)
        return FAIL_ERRNO(err, "the connection broke");
    if (interrupt_pending())
        return FAIL(err, "interrupted");
    if (ns_to_s(*waited_ns) >= wire->timeout_s)
        return FAIL(err, "timed out after %g s", wire->timeout_s);
    int64_t since_ns = clock_now_ns();
    poll(&(struct pollfd){wire->fd, event, 0}, 1, 1000);
    int64_t elapsed_ns = clock_now_ns() - since_ns;
    *waited_ns += MIN(elapsed_ns, NS_PER_S);
    return true;
}

bool wire_send(Wire *wire, WireType type, struct iovec first, struct iovec second, Error *err) {
    size_t length = first.iov_len + second.iov_len;
    if (length > UINT32_MAX)
        return FAIL(err, "a message of %zu bytes is too large; use a smaller --batch", length);
    WireHeader header = {type, (uint32_t)length};
    struct iovec parts[] = {{&header, sizeof header}, first, second};
    int64_t waited_ns = 0;
    for (size_t left = sizeof header + length; left;) {
        ssize_t size = sendmsg(wire->fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)},
                               MSG_NOSIGNAL);
        if (size < 0 && !wait_for_socket(wire, POLLOUT, &waited_ns, err))
            return false;
        size_t sent = size < 0 ? 0 : (size_t)size;
        left -= sent;
        wire->traffic.bytes += sent;
        for (struct iovec *part = parts; sent; part++) {
            size_t taken = MIN(sent, part->iov_len);
            if (taken)
                *part = (struct iovec){(char *)part->iov_base + taken, part->iov_len - taken};
            sent -= taken;
        }
    }
    return true;
}

bool wire_send_text(Wire *wire, WireType type, const char *text, Error *err) {
    return wire_send(wire, type, (struct iovec){(char *)text, strnlen(text, LONGEST_TEXT - 1)},
                     (struct iovec){0}, err);
}

bool wire_read(Wire *wire, void *bytes, size_t length, Error *err) {
    int64_t waited_ns = 0;
    for (size_t done = 0; done < length;) {
        ssize_t size = recv(wire->fd, (char *)bytes + done, length - done, 0);
        if (size == 0)
            return FAIL(err, "it closed the connection");
        if (size < 0 && !wait_for_socket(wire, POLLIN, &waited_ns, err))
            return false;
        done += size < 0 ? 0 : (size_t)size;
    }
    wire->traffic.bytes += length;
    return true;
}

#define WRONG_PROTOCOL "it does not speak this tokpace-engine's protocol"

static bool read_text(Wire *wire, size_t length, char text[LONGEST_TEXT], Error *err) {
    if (length >= LONGEST_TEXT)
        return FAIL(err, WRONG_PROTOCOL);
    text[length] = '\0';
    return wire_read(wire, text, length, err);
}

bool wire_expect_either(Wire *wire, WireType *type, WireType other, size_t *length, Error *err) {
    WireHeader header = {0};
    if (!wire_read(wire, &header, sizeof header, err))
        return false;
    *length = header.length;
    char text[LONGEST_TEXT];
    if (header.type == WIRE_FAILURE)
        return read_text(wire, *length, text, err) && FAIL(err, "%.1000s", text);
    if (header.type == other)
        *type = other;
    return header.type == *type || FAIL(err, WRONG_PROTOCOL);
}

bool wire_expect(Wire *wire, WireType type, size_t *length, Error *err) {
    return wire_expect_either(wire, &type, type, length, err);
}

bool wire_expect_text(Wire *wire, WireType type, char text[LONGEST_TEXT], Error *err) {
    size_t length = 0;
    return wire_expect(wire, type, &length, err) && read_text(wire, length, text, err);
}

static struct iovec hidden_state_bytes(const ModelShape *shape, const Batch *batch) {
    return (struct iovec){batch->hidden_states, batch->count * shape->d_model * sizeof(float)};
}

struct iovec wire_input(const ModelShape *shape, const Batch *batch) {
    return batch->layers.first ? hidden_state_bytes(shape, batch) : (struct iovec){0};
}

struct iovec wire_result(const ModelShape *shape, const Batch *batch) {
    if (batch->layers.end < shape->n_layers)
        return hidden_state_bytes(shape, batch);
    size_t wanted = 0;
    for (size_t i = 0; i < batch->count; i++)
        if (batch->items[i].wants_logits)
            wanted++;
    if (batch->embeddings)
        return (struct iovec){batch->embeddings, wanted * shape->d_model * sizeof(float)};
    return (struct iovec){batch->logits, wanted * shape->n_vocab * sizeof(float)};
}

/* Adds what decides the results besides the tensors. The RoPE frequencies themselves are left out, since
 * another machine's powf may round them otherwise. */
static void add_hyperparameters(Buf *parts, const ModelShape *shape) {
    const Yarn *yarn = &shape->yarn;
    const size_t sizes[] = {shape->n_heads,
                            shape->n_kv_heads,
                            shape->n_experts_used,
                            shape->raw_expert_weights,
                            ARCHITECTURES[shape->architecture].activation,
                            shape->n_ctx_orig,
                            yarn->n_ctx_orig,
                            yarn->truncate};
    const float factors[] = {shape->rms_epsilon,        shape->embedding_scale, shape->attention_scale,
                             shape->residual_scale,     shape->logit_divisor,   shape->rope_theta,
                             shape->sliding_rope_theta, shape->rope_factor,     shape->rope_attn_factor,
                             yarn->beta_fast,           yarn->beta_slow};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        buf_printf(parts, "%zu ", sizes[i]);
    buf_add(parts, factors, sizeof factors);
    for (size_t layer = 0; layer < shape->n_layers; layer++)
        buf_printf(parts, "%zu ", model_shape_attention(shape, layer).window);
}

Hash wire_fingerprint(const ModelFile *model) {
    Buf parts = {0};
    add_hyperparameters(&parts, &model->shape);
    for (const Tensor *tensor = model->tensors; tensor < model->tensors + model->tensor_count; tensor++) {
        if (tensor->expert)
            continue;
        buf_printf(&parts, "%zu %zu %d ", tensor->rows, tensor->columns, tensor->type);
        buf_add(&parts, tensor_row(tensor, tensor->rows / 2),
                weight_row_bytes(tensor->type, tensor->columns));
        tensor_evict_file(tensor);
    }
    Hash hash = hash_bytes(parts.data, parts.length);
    buf_release(&parts);
    return hash;
}
