#include "engine/cpu/attention.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"

/* Query rows in a band: a multiple of the x86 kernels' tiles, whose scores take a third of the L1 cache. */
enum { BAND_ROWS = 24 };

/* The query heads of one KV head, for neighbouring tokens of one sequence. Each pointer is to a row for each.
 */
typedef struct {
    const BatchItem *items;
    size_t rows, group, padded;
    float *queries, *mixes, *scores, *largest, *totals;
    InputBlock *blocks; /* the queries, for a quantised cache */
    float *widened;
    void *scratch;
} Band;

/* Returns the floats that it takes of `memory`, which may be NULL. */
static size_t lay_out(const Attention *attention, float *memory, Band *band) {
    band->group = attention->heads / attention->cache.heads;
    band->padded = round_up(attention->cache.head_size, PANEL_ROWS);
    size_t rows = attention->band_tokens * band->group, used = 0;
    float *blocks = NULL;
    const struct {
        float **start;
        size_t count;
    } parts[] = {{&band->queries, rows * band->padded},
                 {&band->mixes, rows * band->padded},
                 {&band->scores, rows * KV_TILE},
                 {&band->largest, rows},
                 {&band->totals, rows},
                 {&band->widened, PANEL_ROWS * KV_TILE},
                 {&blocks, rows * band->padded}};
    for (size_t i = 0; i < COUNT_OF(parts); used += round_up(parts[i++].count, PANEL_ROWS))
        *parts[i].start = memory ? memory + used : NULL;
    band->blocks = (InputBlock *)blocks;
    return used;
}

bool attention_init(Attention *attention, const ModelShape *shape, const BackendConfig *config, Error *err) {
    *attention = (Attention){
        .heads = shape->heads,
        .window = shape->window ? shape->window : config->context,
        .band_tokens = MAX(BAND_ROWS / (shape->heads / shape->kv_heads), 1),
        .band_starts = xcalloc(config->batch + 1, sizeof(size_t)),
    };
    if (!kv_cache_init(&attention->cache, shape, config, err))
        return false;
    attention->scratch_floats = lay_out(attention, NULL, &(Band){0});
    return page_alloc(&attention->scratch, config->threads * attention->scratch_floats * sizeof(float),
                      "attention scores", err);
}

void attention_release(Attention *attention) {
    kv_cache_release(&attention->cache);
    page_free(&attention->scratch);
    free(attention->band_starts);
    *attention = (Attention){0};
}

static size_t first_visible(const Attention *attention, const BatchItem *item) {
    return item->position - MIN(item->position, attention->window - 1);
}

static void score_keys(const KvCache *cache, const Kernels *kernels, const Band *band, const uint8_t *tile,
                       size_t count) {
    bool quantised = weight_is_quantised(cache->type);
    Product product = {.panel = tile,
                       .columns = cache->head_size,
                       .inputs = quantised ? (const void *)band->blocks : band->queries,
                       .input_stride = quantised ? band->padded / QUANT_BLOCK : band->padded,
                       .tokens = band->rows,
                       .out = band->scores,
                       .out_stride = KV_TILE,
                       .scratch = band->scratch};
    for (; product.out < band->scores + count; product.out += PANEL_ROWS) {
        kernels->product[cache->type](&product);
        product.panel += cache->key_bytes / (KV_TILE / PANEL_ROWS);
    }
}

/* Turns a row's scores for `count` positions from `start` into weights. What came before fades to match. */
static void weigh_row(const Attention *attention, const Kernels *kernels, const Band *band, size_t row,
                      size_t start, size_t count) {
    const BatchItem *item = &band->items[row / band->group];
    size_t from = MIN(MAX(first_visible(attention, item), start) - start, count),
           to = MIN(MAX(item->position + 1U, start) - start, count);
    float *scores = band->scores + row * KV_TILE, scale = 1 / sqrtf((float)attention->cache.head_size),
          before = band->largest[row];
    if (to - from < count) {
        memset(scores, 0, from * sizeof *scores);
        memset(scores + to, 0, (count - to) * sizeof *scores);
    }
    float sum = kernels->weigh(scores + from, to - from, scale, &band->largest[row]);
    if (band->largest[row] > before && band->totals[row] > 0) {
        float exponent = (before - band->largest[row]) * scale,
              fading = exponent < SOFTMAX_FLOOR ? 0 : expf(exponent);
        band->totals[row] *= fading;
        for (size_t i = row * band->padded; i < (row + 1) * band->padded; i++)
            band->mixes[i] *= fading;
    }
    band->totals[row] += sum;
}

static void mix_values(const KvCache *cache, const Kernels *kernels, const Band *band, const uint8_t *tile,
                       size_t count) {
    for (size_t at = 0; at < cache->head_size; at += PANEL_ROWS)
        kernels->product[cache->type == WEIGHT_F16 ? WEIGHT_F16 : WEIGHT_F32](
            &(Product){kv_cache_values(cache, kernels, tile, at, count, band->widened), count, band->scores,
                       KV_TILE, band->rows, band->mixes + at, band->padded, .adds = true});
}

typedef struct {
    const Attention *attention;
    const Compute *compute;
    size_t layer, bands;
    const BatchItem *items;
    const float *queries;
    float *out;
} Attending;

static void attend_band(const Attending *job, size_t first, size_t end, size_t kv_head, size_t thread) {
    const Attention *attention = job->attention;
    const KvCache *cache = &attention->cache;
    const Kernels *kernels = &job->compute->kernels;
    Band band = {.items = job->items + first, .scratch = compute_scratch(job->compute, thread)};
    lay_out(attention, (float *)attention->scratch.data + thread * attention->scratch_floats, &band);
    band.rows = (end - first) * band.group;
    size_t size = cache->head_size, length = job->items[end - 1].position + 1U,
           origin = (first * attention->heads + kv_head * band.group) * size,
           token_step = attention->heads * size;
    for (size_t row = 0; row < band.rows; row++) {
        memcpy(band.queries + row * band.padded,
               job->queries + origin + row / band.group * token_step + row % band.group * size,
               size * sizeof(float));
        band.largest[row] = -INFINITY;
        band.totals[row] = 0;
    }
    memset(band.mixes, 0, band.rows * band.padded * sizeof(float));
    if (weight_is_quantised(cache->type))
        kernels->quantize(band.queries, band.blocks, band.rows * size);

    for (size_t start = first_visible(attention, band.items) / KV_TILE * KV_TILE; start < length;
         start += KV_TILE) {
        const uint8_t *tile = kv_cache_tile(cache, job->layer, band.items->sequence, kv_head, start);
        size_t count = MIN(KV_TILE, length - start);
        score_keys(cache, kernels, &band, tile, count);
        for (size_t row = 0; row < band.rows; row++)
            weigh_row(attention, kernels, &band, row, start, count);
        mix_values(cache, kernels, &band, tile, count);
    }
    for (size_t row = 0; row < band.rows; row++) {
        float *out = job->out + origin + row / band.group * token_step + row % band.group * size,
              share = 1 / band.totals[row];
        for (size_t i = 0; i < size; i++)
            out[i] = band.mixes[row * band.padded + i] * share;
    }
}

static void attend_bands(void *context, size_t begin, size_t end, size_t thread) {
    const Attending *job = context;
    for (size_t i = begin; i < end; i++) {
        /* Head by head, so that a head's keys stay in cache, and the longest bands first. */
        const size_t *start = &job->attention->band_starts[job->bands - 1 - i % job->bands];
        attend_band(job, start[0], start[1], i / job->bands, thread);
    }
}

void attention_run(const Attention *attention, const Compute *compute, size_t layer, const Batch *batch,
                   const float *queries, float *out) {
    const BatchItem *items = batch->items;
    size_t *starts = attention->band_starts, bands = 0;
    for (size_t i = 0; i < batch->count; i++)
        if (!i || i - starts[bands - 1] == attention->band_tokens ||
            items[i].sequence != items[i - 1].sequence || items[i].position != items[i - 1].position + 1)
            starts[bands++] = i;
    starts[bands] = batch->count;
    pool_for(compute->pool, bands * attention->cache.heads, 1, attend_bands,
             &(Attending){attention, compute, layer, bands, items, queries, out});
}
