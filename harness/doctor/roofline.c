#include "harness/doctor/roofline.h"

#include <math.h>

double roofline_gen_tps(const VramQuery *query, HardwareRates rates, size_t offloaded, double depth) {
    double ns = 0;
    for (size_t i = 0; i < query->model->layer_count; i++) {
        const LayerFootprint *layer = &query->model->layers[i];
        double positions = layer->sliding_window > 0 ? fmin(layer->sliding_window, depth) : depth,
               bytes = layer->used_bytes + layer->state_bytes +
                       ggml_type_bytes(query->kv_type, layer->cached_values * positions);
        double on_cpu = i < query->cpu_expert_blocks ? layer->used_expert_bytes : 0;
        if (i + offloaded < query->model->layer_count)
            on_cpu = bytes;
        if (on_cpu > 0)
            ns += on_cpu / rates.cpu_gbs;
        if (!isnan(rates.gpu_gbs))
            ns += (bytes - on_cpu) / rates.gpu_gbs;
    }
    return ns > 0 ? 1e9 / ns : NAN;
}

Roofline roofline_of(const VramQuery *query, HardwareRates rates, size_t offloaded) {
    /* Only a prompt's last token goes through the output layer. */
    double operations = 0;
    for (size_t i = 0; i + 1 < query->model->layer_count; i++)
        operations += 2 * query->model->layers[i].used_weights;
    return (Roofline){offloaded ? NAN : 1e9 * rates.int8_gops / operations,
                      roofline_gen_tps(query, rates, offloaded, 0),
                      roofline_gen_tps(query, rates, offloaded, (double)query->context)};
}
