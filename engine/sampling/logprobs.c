/* Finds the largest logits by insertion into a short sorted list, and normalises them with a log-softmax. */
#include "engine/sampling/logprobs.h"

#include <math.h>

Logprobs logprobs_of(const float *logits, size_t n_vocab, size_t count) {
    Logprobs top = {0};
    float largest = -INFINITY;
    double total = 0;
    for (size_t id = 0; id < n_vocab; id++) {
        largest = logits[id] > largest ? logits[id] : largest;
        size_t at = top.count;
        for (; at && logits[id] > top.values[at - 1]; at--)
            if (at < count) {
                top.ids[at] = top.ids[at - 1];
                top.values[at] = top.values[at - 1];
            }
        if (at < count) {
            top.ids[at] = (int32_t)id;
            top.values[at] = logits[id];
            if (top.count < count)
                top.count++;
        }
    }
    for (size_t id = 0; id < n_vocab; id++)
        total += expf(logits[id] - largest);
    top.log_total = largest + log(total);
    for (size_t i = 0; i < top.count; i++)
        top.values[i] -= top.log_total;
    return top;
}
