/* Checks the matmuls, and the steps that follow them: gating, and making the heads. */
#include <math.h>

#include "common/util/alloc.h"
#include "engine/cuda/checker.h"

enum { PROMPT = GPU_FEW_TOKENS + 1, HEADS = 4, KV_HEADS = 2, SEQUENCES = 2, CONTEXT = PROMPT };

typedef struct {
    GpuOutputMode mode;
    size_t tokens, columns;
    size_t rows[3]; /* 0 for a matrix that is left out */
    WeightType types[3];
    size_t room; /* the rows that can be dequantised at a time; 0 for all */
    uint32_t n_experts, n_used;
    bool input_by_choice;
} MatmulCase;

typedef struct {
    GpuMatmul job;
    size_t results, width; /* the rows of the products, and their length */
    const float *input, *logits, *weights[3];
} MatmulFixture;

static MatmulFixture set_up(GpuChecker *checker, MatmulCase test) {
    MatmulFixture fixture = {.job = {.tokens = (uint32_t)test.tokens,
                                     .mode = test.mode,
                                     .scale = 0.75F,
                                     .input_by_choice = test.input_by_choice},
                             .results = test.tokens * MAX(test.n_used, 1)};
    GpuMatmul *job = &fixture.job;
    for (size_t i = 0; i < 3 && test.rows[i]; i++, job->count++) {
        job->matrices[i] = checker_matrix(
            checker, (Tensor){.rows = test.rows[i], .columns = test.columns, .type = test.types[i]},
            MAX(test.n_experts, 1), &fixture.weights[i]);
        fixture.width += test.rows[i];
    }
    if (test.n_experts)
        job->routing =
            checker_route(checker,
                          (GpuRoute){.tokens = job->tokens,
                                     .routing = {.n_experts = test.n_experts, .n_used = test.n_used}},
                          &fixture.logits);
    CheckInput input =
        checker_halves(checker, (test.input_by_choice ? fixture.results : test.tokens) * test.columns);
    fixture.input = input.host;
    job->input = input.device;
    job->products = device_allocate(checker->device, fixture.results * fixture.width * sizeof(float));
    job->gated = device_allocate(checker->device, fixture.results * test.rows[0] * sizeof(uint16_t));
    job->dequantized_count = (test.room ? test.room : fixture.width) * test.columns;
    job->dequantized = device_allocate(checker->device, job->dequantized_count * sizeof(uint16_t));
    return fixture;
}

/* The reference for one row of the products. */
static ReferenceSum *products_of(GpuChecker *checker, const MatmulFixture *fixture, size_t result) {
    const GpuMatmul *job = &fixture->job;
    size_t columns = job->matrices[0].columns, n_experts = job->routing.n_experts,
           token = n_experts ? result / job->routing.n_used : result,
           expert = n_experts ? reference_expert(fixture->logits + token * n_experts, n_experts,
                                                 result % job->routing.n_used)
                              : 0;
    const float *input = fixture->input + (job->input_by_choice ? result : token) * columns;
    ReferenceSum *sums = checker_allocate(checker, fixture->width, sizeof *sums), *sum = sums;
    for (size_t matrix = 0; matrix < job->count; matrix++)
        for (size_t rows = job->matrices[matrix].rows, row = 0; row < rows; row++, sum++) {
            const float *weights = fixture->weights[matrix] + (expert * rows + row) * columns;
            for (size_t i = 0; i < columns; i++) {
                double term = (double)weights[i] * input[i];
                sum->value += term;
                sum->size += term * term;
            }
            sum->size = sqrt(sum->size);
        }
    return sums;
}

/* The size covers an error in either factor. Neither activation has a slope above 1.13. */
static ReferenceSum gated(GpuOutputMode mode, ReferenceSum gate, ReferenceSum up) {
    double x = gate.value,
           activated = mode == GPU_SWIGLU
                           ? x / (1 + exp(-x))
                           : x / 2 * (1 + tanh(sqrt(2 / acos(-1)) * (x + 0.044715 * x * x * x)));
    return (ReferenceSum){activated * up.value,
                          (fabs(activated) + gate.size / 10) * up.size + 1.13 * fabs(up.value) * gate.size};
}

static void check_matmul(GpuChecker *checker, MatmulCase test) {
    MatmulFixture fixture = set_up(checker, test);
    const GpuMatmul *job = &fixture.job;
    checker->device->table->matmul(checker->device->gpu, job);
    size_t width = test.mode == GPU_STORE ? fixture.width : test.rows[0];
    const float *got = test.mode == GPU_STORE
                           ? checker_download(checker, job->products, fixture.results * width * sizeof(float))
                           : checker_download_halves(checker, job->gated, fixture.results * width);
    for (size_t result = 0; result < fixture.results; result++) {
        const ReferenceSum *sums = products_of(checker, &fixture, result);
        for (size_t i = 0; i < width; i++)
            checker_compare(checker, got[result * width + i],
                            test.mode == GPU_STORE
                                ? (ReferenceSum){job->scale * sums[i].value, job->scale * sums[i].size}
                                : gated(test.mode, sums[i], sums[width + i]));
    }
    checker_end_case(checker);
}

static size_t row_step(WeightType type) {
    return MAX(WEIGHT_TYPES[type].block_weights, GPU_ROW_STEP);
}

/* The short rows leave lanes without work, and the long ones take each warp several strides. */
void check_decode_matmul(GpuChecker *checker, WeightType type) {
    const size_t tokens[] = {1, 11}, columns[] = {3 * row_step(type), 2048 + row_step(type)};
    for (size_t i = 0; i < 4; i++)
        check_matmul(checker, (MatmulCase){.tokens = tokens[i / 2],
                                           .columns = columns[i % 2],
                                           .rows = {19, 2},
                                           .types = {type, type}});
}

/* cuBLAS has other kernels for aligned sizes, as those of real prompts are, than for odd ones. */
void check_prompt_matmul(GpuChecker *checker, WeightType type) {
    check_matmul(checker, (MatmulCase){.tokens = PROMPT,
                                       .columns = 1024 + row_step(type),
                                       .rows = {11, 2, 5},
                                       .types = {type, WEIGHT_F16, type},
                                       .room = 9});
    check_matmul(checker,
                 (MatmulCase){.tokens = 64, .columns = 256, .rows = {32, 16}, .types = {type, type}});
}

void check_gates(GpuChecker *checker) {
    for (GpuOutputMode mode = GPU_SWIGLU; mode <= GPU_GEGLU; mode++) {
        /* These are done in the matmul's kernel, after it because the types differ, and after cuBLAS. */
        check_matmul(checker,
                     (MatmulCase){mode, 3, 32, .rows = {72, 72}, .types = {WEIGHT_Q8_0, WEIGHT_Q8_0}});
        check_matmul(checker,
                     (MatmulCase){mode, 9, 256, .rows = {24, 24}, .types = {WEIGHT_Q4_K, WEIGHT_Q6_K}});
        check_matmul(checker,
                     (MatmulCase){mode, PROMPT, 8, .rows = {1032, 1032}, .types = {WEIGHT_F16, WEIGHT_F16}});
    }
}

void check_experts(GpuChecker *checker) {
    const size_t tokens[] = {1, 12, 2 * GPU_FEW_TOKENS + 7};
    for (size_t i = 0; i < COUNT_OF(tokens); i++) {
        MatmulCase test = {GPU_SWIGLU,     tokens[i],  256, {24, 24}, {WEIGHT_Q5_K, WEIGHT_Q5_K},
                           .n_experts = 5, .n_used = 2};
        check_matmul(checker, test);
        test.types[1] = WEIGHT_F16;
        check_matmul(checker, test);
        check_matmul(checker, (MatmulCase){GPU_STORE,
                                           tokens[i],
                                           96,
                                           {40},
                                           {WEIGHT_Q8_0},
                                           .n_experts = 7,
                                           .n_used = 3,
                                           .input_by_choice = true});
    }
}

typedef struct {
    size_t head_dim;
    CheckInput frequencies, biases[3], norms[2]; /* the last two may be zeroed */
} HeadFixture;

/* Compares a stored head with its products. `head` counts within `matrix`, where 2 is the values. */
static void compare_head(GpuChecker *checker, const HeadFixture *fixture, size_t matrix, size_t head,
                         size_t position, ReferenceSum *sums, const float *got) {
    size_t head_dim = fixture->head_dim;
    const float *bias = fixture->biases[matrix].host, *norm = matrix < 2 ? fixture->norms[matrix].host : NULL;
    double squares = 0, gain = matrix < 2 ? 1.25 : 1;
    for (size_t i = 0; i < head_dim; i++) {
        sums[i].value += bias ? bias[head * head_dim + i] : 0;
        squares += sums[i].value * sums[i].value;
    }
    gain /= norm ? sqrt(squares / (double)head_dim + CHECK_EPSILON) : 1;
    for (size_t i = 0; i < head_dim; i++) {
        double angle = matrix < 2 ? (float)position * fixture->frequencies.host[i / 2] : 0,
               own = sums[i].value * (norm ? norm[i] : 1),
               other = sums[i ^ 1].value * (norm ? norm[i ^ 1] : 1);
        checker_compare(checker, got[i],
                        (ReferenceSum){gain * (own * cos(angle) + (i % 2 ? other : -other) * sin(angle)),
                                       gain * sums[i].size});
    }
    for (size_t i = head_dim; i < gpu_padded_head((uint32_t)head_dim); i++)
        checker_require(checker, got[i] == 0);
}

/* The frequencies are large, to give the angles of a deep context. */
static HeadFixture set_up_heads(GpuChecker *checker, size_t head_dim, bool biases, bool norms) {
    HeadFixture fixture = {head_dim, .frequencies = {.host = checker_random(checker, head_dim / 2)}};
    for (size_t i = 0; i < head_dim / 2; i++)
        fixture.frequencies.host[i] *= 4000;
    fixture.frequencies.device =
        device_copy(checker->device, fixture.frequencies.host, head_dim / 2 * sizeof(float));
    for (size_t i = 0; biases && i < 3; i++)
        fixture.biases[i] = checker_floats(checker, (i ? KV_HEADS : HEADS) * head_dim);
    for (size_t i = 0; norms && i < 2; i++)
        fixture.norms[i] = checker_floats(checker, head_dim);
    return fixture;
}

static void check_head_steps(GpuChecker *checker, size_t tokens, size_t head_dim, bool biases, bool norms) {
    size_t padded = gpu_padded_head((uint32_t)head_dim), queries = tokens * HEADS * padded,
           cached = 2 * padded * SEQUENCES * KV_HEADS * CONTEXT;
    MatmulFixture fixture =
        set_up(checker, (MatmulCase){GPU_HEADS,
                                     tokens,
                                     32,
                                     {HEADS * head_dim, KV_HEADS * head_dim, KV_HEADS * head_dim},
                                     .types = {WEIGHT_Q8_0, WEIGHT_Q4_0, WEIGHT_F16}});
    HeadFixture steps = set_up_heads(checker, head_dim, biases, norms);
    GpuTokenPosition positions[PROMPT];
    for (uint32_t token = 0; token < PROMPT; token++)
        positions[token] = (GpuTokenPosition){CONTEXT - 1 - token, token % SEQUENCES};
    GpuMatmul *job = &fixture.job;
    job->heads = (GpuHeads){device_copy(checker->device, positions, sizeof positions),
                            HEADS,
                            KV_HEADS,
                            (uint32_t)head_dim,
                            CONTEXT,
                            checker_halves(checker, queries).device,
                            checker_halves(checker, cached).device};
    job->head_steps = (GpuHeadSteps){{steps.biases[0].device, steps.biases[1].device, steps.biases[2].device},
                                     {steps.norms[0].device, steps.norms[1].device},
                                     CHECK_EPSILON,
                                     steps.frequencies.device,
                                     1.25F};
    checker->device->table->matmul(checker->device->gpu, job);
    const float *got = checker_download_halves(checker, job->heads.queries, queries),
                *cache = checker_download_halves(checker, job->heads.cache, cached);
    for (size_t token = 0; token < tokens; token++) {
        ReferenceSum *sums = products_of(checker, &fixture, token);
        size_t position = positions[token].position, sequence = positions[token].sequence;
        for (size_t matrix = 0; matrix < 3; matrix++)
            for (size_t head = 0; head < (matrix ? KV_HEADS : HEADS); head++, sums += head_dim) {
                size_t entry = (sequence * KV_HEADS + head) * CONTEXT + position;
                compare_head(checker, &steps, matrix, head, position, sums,
                             matrix ? cache + (2 * entry + matrix - 1) * padded
                                    : got + (token * HEADS + head) * padded);
            }
    }
    checker_end_case(checker);
}

void check_heads(GpuChecker *checker) {
    check_head_steps(checker, 1, 128, false, false);
    check_head_steps(checker, GPU_FEW_TOKENS, 10, true, false);
    check_head_steps(checker, 3, GPU_LARGEST_HEAD, false, true);
    check_head_steps(checker, PROMPT, 76, true, true);
    check_head_steps(checker, PROMPT, 10, false, false);
}
