#include "harness/explain/ceiling.h"

#include <math.h>

double ceiling_gen_tps(const Fit *fit, Rates rates, size_t offloaded, double depth) {
    double ns = 0;
    for (size_t i = 0; i < fit->model->layer_count; i++) {
        const LayerFootprint *layer = &fit->model->layers[i];
        double positions = layer->window > 0 ? fmin(layer->window, depth) : depth,
               bytes = layer->used_bytes + layer->state_bytes +
                       ggml_type_bytes(fit->kv_type, layer->cached_values * positions);
        if (i + offloaded < fit->model->layer_count)
            ns += bytes / rates.cpu_gbs;
        else if (!isnan(rates.gpu_gbs))
            ns += bytes / rates.gpu_gbs;
    }
    return ns > 0 ? 1e9 / ns : NAN;
}

Ceiling ceiling_of(const Fit *fit, Rates rates, size_t offloaded) {
    /* Only a prompt's last token goes through the output layer. */
    double operations = 0;
    for (size_t i = 0; i + 1 < fit->model->layer_count; i++)
        operations += 2 * fit->model->layers[i].used_weights;
    return (Ceiling){offloaded ? NAN : 1e9 * rates.int8_gops / operations,
                     ceiling_gen_tps(fit, rates, offloaded, 0),
                     ceiling_gen_tps(fit, rates, offloaded, (double)fit->context)};
}
