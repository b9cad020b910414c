/* Plants changes and standing conditions in a model of an engine, whose noisy requests go through the real
 * statistics and rules. No finding may name a cause that was not planted, or rule out one that was. */
#include "common/util/text.h"
#include "harness/explain/rules/diagnosis.h"
#include "results/stats/compare/verdicts.h"
#include "results/stats/summary/summary.h"
#include "suites/workload/workload.h"
#include "tests/support/support.h"

/* Compile with -DSEEDS=N to try more. */
#ifndef SEEDS
#define SEEDS 2
#endif

enum { BLOCKS = 6, CPUS = 2, TURNS = 3 };

/* Times are in ms, with one CPU to itself. */
typedef struct {
    double overhead, prompt_token, decode, sampling, transport, at_depth;
    double reload;   /* after a pause */
    double accepted; /* the fraction of the drafts */
    double threads, pool_threads, faults_per_s, gpu_layers;
    bool lacks_avx, debug, buffers, lost_cache;
} Engine;

static const Engine HEALTHY = {.overhead = 1,
                               .prompt_token = 1,
                               .decode = 8,
                               .sampling = 0.3,
                               .transport = 0.05,
                               .accepted = 0.8,
                               .threads = 1,
                               .gpu_layers = NAN};

typedef enum {
    NOTHING,
    DECODE,
    SLIGHT_DECODE,
    PROMPT,
    SAMPLER,
    OVERHEAD,
    TRANSPORT,
    DEPTH,
    NO_SIMD,
    DEBUG,
    THREADS,
    POOLS,
    HIDDEN_POOLS, /* they spin, but do not outnumber the CPUs */
    PAGING,
    BUFFERS,
    CACHE,
    DRAFTS,
    RELOADS,
    OFFLOAD,
    PLANT_COUNT
} Plant;

/* NULL for a change that no rule knows. */
static const char *const CODES[PLANT_COUNT] = {
    [SAMPLER] = "sampler-bound",    [OVERHEAD] = "request-overhead", [TRANSPORT] = "transport-overhead",
    [DEPTH] = "depth-cliff",        [NO_SIMD] = "no-simd",           [DEBUG] = "debug-build",
    [THREADS] = "too-many-threads", [POOLS] = "too-many-threads",    [HIDDEN_POOLS] = "too-many-threads",
    [PAGING] = "memory-pressure",   [BUFFERS] = "buffered-stream",   [CACHE] = "cache-lost",
    [DRAFTS] = "drafts-rejected",   [RELOADS] = "model-reloads",     [OFFLOAD] = "partial-offload"};

static void slow_the_model(Engine *engine, double factor) {
    engine->prompt_token *= factor;
    engine->decode *= factor;
}

static void plant(Engine *engine, Plant what) {
    engine->decode *= what == DECODE ? 1.6 : what == SLIGHT_DECODE ? 1.1 : 1;
    engine->prompt_token *= what == PROMPT ? 2 : 1;
    engine->sampling += what == SAMPLER ? 8 : 0;
    engine->overhead += what == OVERHEAD ? 60 : 0;
    engine->transport += what == TRANSPORT ? 8 : 0;
    engine->at_depth += what == DEPTH ? 20 : 0;
    engine->reload += what == RELOADS ? 400 : 0;
    engine->threads += what == THREADS ? 7 : 0;
    engine->pool_threads += what == POOLS ? 4 : what == HIDDEN_POOLS ? 1 : 0;
    engine->faults_per_s += what == PAGING ? 3000 : 0;
    engine->accepted = what == DRAFTS ? 0.1 : engine->accepted;
    engine->gpu_layers -= what == OFFLOAD ? 10 : 0;
    engine->lacks_avx |= what == NO_SIMD;
    engine->debug |= what == DEBUG;
    engine->buffers |= what == BUFFERS;
    engine->lost_cache |= what == CACHE;
    if ((what >= NO_SIMD && what <= PAGING) || what == OFFLOAD)
        slow_the_model(engine, 2);
    if (what == DEBUG)
        engine->sampling *= 2;
}

typedef struct {
    Plant change, standing;
    size_t slow_side;
    bool timers, busy;
    bool silent_fast_side; /* it does not say how it was built */
    bool no_text;
    bool spins; /* a profile shows that head spins in each prompt, where base does not */
    uint64_t seed;
    /* If set, only the first request is surely slower, and the other rows get this verdict. */
    const Verdict *later_requests;
} Scene;

typedef struct {
    const Scene *scene;
    Rng rng;
    double start_noise;
} World;

/* A busy machine halves the speed on the whole, and hits each part of a request differently. */
static double noisy(World *world, double ms) {
    bool busy = world->scene->busy;
    return ms * world->start_noise * (busy ? 2 : 1) * exp((busy ? 0.12 : 0.01) * random_normal(&world->rng));
}

static int64_t ns(double ms) {
    return (int64_t)(1e6 * ms);
}

static Sample request(World *world, const Engine *engine, const Case *spec, size_t cached, double wait_ms) {
    size_t prompt = spec->prompt_tokens + cached, tokens = spec->tokens;
    Sample sample = {.prompt_tokens = prompt,
                     .cached_tokens = engine->lost_cache ? 0 : cached,
                     .reports_cache = world->scene->timers};
    double steps = 1;
    if (spec->own_metrics & METRIC_BIT(METRIC_DRAFT_ACCEPT_PCT)) {
        sample.drafts = (Drafts){tokens, (size_t)(engine->accepted * (double)tokens)};
        steps = 1 - (double)sample.drafts.accepted / (double)tokens;
    }
    double prompt_ms = noisy(world, engine->prompt_token * (double)(prompt - sample.cached_tokens));
    double decode_ms = noisy(world, steps * engine->decode + (spec->depth ? engine->at_depth : 0));
    double sample_ms = noisy(world, spec->sampling.temperature > 0 ? engine->sampling : 0.02);
    double first_ms = wait_ms + noisy(world, engine->overhead) + prompt_ms + sample_ms;
    double token_ms = decode_ms + sample_ms + noisy(world, engine->transport);
    for (size_t i = 0; i < tokens; i++) {
        size_t sent_after = engine->buffers || world->scene->no_text ? tokens - 1 : i;
        sample_add_arrival(&sample, ns(first_ms + (double)sent_after * token_ms), 1);
    }
    sample.output.bytes = world->scene->no_text ? 0 : 4 * tokens;
    sample.cached_tokens = sample.reports_cache ? sample.cached_tokens : 0;
    if (world->scene->timers) {
        sample.phases_ns = cJSON_CreateObject();
        cJSON_AddNumberToObject(sample.phases_ns, "prompt", 1e6 * prompt_ms);
        cJSON_AddNumberToObject(sample.phases_ns, "decode", 1e6 * decode_ms * (double)(tokens - 1));
        cJSON_AddNumberToObject(sample.phases_ns, "sample", 1e6 * sample_ms * (double)tokens);
    }
    return sample;
}

static void add_window(const World *world, const Engine *engine, Sample *sample) {
    double wall_ns = sample->arrivals ? (double)sample->arrivals[sample->arrival_count - 1].at_ns : NAN;
    double wanted = engine->threads + engine->pool_threads, others = world->scene->busy ? 3 : 0;
    double running = wanted * fmin(CPUS / (wanted + others), 1), others_running = others * running / wanted;
    WindowSummary *window = sample->window_summary = xcalloc(1, sizeof *window);
    for (Channel channel = 0; channel < CHANNEL_COUNT; channel++)
        window->values[PART_WHOLE][channel].value = NAN;
    window->to_ns = (int64_t)wall_ns;
    window->values[PART_WHOLE][CHANNEL_HOST_CPU].value = 100 * (running + others_running) / CPUS;
    window->usage = (Usage){(int64_t)(running * wall_ns), (int64_t)((wanted - running) * wall_ns),
                            (int64_t)(engine->faults_per_s * wall_ns / 1e9)};
}

static Sample take_sample(World *world, const Engine *engine, const Case *spec) {
    bool converses = spec->own_metrics & METRIC_BIT(METRIC_CACHED_PCT),
         pauses = spec->own_metrics & METRIC_BIT(METRIC_RELOADS);
    size_t earlier = converses || pauses ? TURNS - 1 : 0,
           turn_tokens = converses ? 4 * spec->prompt_tokens : 0;
    Sample sample = request(world, engine, spec, earlier * turn_tokens, pauses ? engine->reload : 0);
    if (pauses && world->scene->timers)
        sample.flags = engine->reload > 0 ? SAMPLE_MODEL_UNLOADED : SAMPLE_MODEL_LOADED;
    for (size_t i = 0; i < earlier; i++) {
        Case turn = *spec;
        turn.prompt_tokens *= converses && !i ? 4 : 1;
        Sample made = request(world, engine, &turn, i * turn_tokens, 0);
        *PUSH(sample.earlier, sample.earlier_count) = made;
    }
    add_window(world, engine, &sample);
    return sample;
}

static void measure(World *world, const Engine engines[2], const char *name, Run *run) {
    Measurement *measurement = PUSH(run->measurements, run->measurement_count);
    Case *spec = &measurement->spec;
    assert_ok(case_set_name(spec, name, &err));
    if (spec->feature) {
        spec->prompt_tokens = 32;
        spec->tokens = 20;
    }
    spec->sampling.temperature = strstr(name, "sampled") ? 1 : 0;
    spec->gate =
        METRIC_BIT(METRIC_GEN_TPS) | (spec->has_prompt || spec->feature ? METRIC_BIT(METRIC_TTFT_MS) : 0);
    measurement->result_count = 2;
    measurement->method = (Method){.pairing = PAIRING_ALTERNATING, .analyses = BLOCKS, .out_of_budget = true};
    for (size_t i = 0; i < 2 * (size_t)BLOCKS; i++) {
        Result *result = &measurement->results[i % 2];
        result->target_index = i % 2;
        world->start_noise = exp(0.01 * random_normal(&world->rng));
        for (size_t pair = 0; pair < 3; pair++) {
            Sample sample = take_sample(world, &engines[i % 2], spec);
            sample.block = sample.start = i / 2;
            *PUSH(result->samples, result->sample_count) = sample;
        }
    }
    measurement->complete = true;
    summary_figures(measurement);
    verdicts_compute(measurement, 20);
}

static void describe(const Scene *scene, const Engine *engine, const Run *run, size_t side, Facts *facts) {
    facts_init(facts);
    facts->run = run;
    facts->target_index = side;
    facts->timings = timings_of(run, side);
    facts->contention = contention_of(run, side);
    json_add_text(facts->settings, "folder",
                  side == BASE ? "/cache/builds/0123456789abcdef0123" : "/cache/builds/fedcba9876543210fedc");
    facts_set(facts, FACT_CPUS, CPUS, NULL);
    facts_set(facts, FACT_CPU_HAS_AVX, 1, NULL);
    facts_set(facts, FACT_THREADS, engine->threads, NULL);
    facts_set(facts, FACT_DEBUG_BUILD, engine->debug, NULL);
    if (side == scene->slow_side || !scene->silent_fast_side)
        facts_set(facts, FACT_LACKS_AVX, engine->lacks_avx, NULL);
    if (isnan(engine->gpu_layers))
        return;
    facts_set(facts, FACT_GPUS, 1, NULL);
    facts_set(facts, FACT_LAYERS, 30, NULL);
    facts_set(facts, FACT_GPU_LAYERS, engine->gpu_layers, NULL);
}

typedef struct {
    Findings findings;
    Strings ruled_out;
} Diagnosis;

static void add_growth(Run *run, TimeKind kind, const char *case_name, double ms) {
    Growths *growths = &run->profile.growths;
    *PUSH(growths->items, growths->count) =
        (Growth){kind,          xstrdup("a_function"), xstrdup(case_name), PROFILED_PROMPT,
                 .head_ms = ms, .growth_ms = ms,       .sure = ms > 0,     .tokens = 64};
}

static void leave_only_first_request(Run *run, Verdict later) {
    for (Measurement *each = run->measurements; each < run->measurements + run->measurement_count; each++)
        for (MetricComparison *row = each->rows; row < each->rows + each->row_count; row++)
            if (row == run->measurements->rows && row->verdict == VERDICT_SLOWER)
                row->metric = METRIC_FIRST_REQUEST_MS;
            else
                row->verdict = later;
}

/* `second` is another change of the slow side's. */
static Diagnosis diagnose_scene(const Scene *scene, Plant second) {
    static const char *const CASES[] = {"pp8+tg12", "pp64+tg12", "tg12:sampled", "pp8+tg12@d2000"};
    static const char *const WORKLOADS[PLANT_COUNT] = {
        [CACHE] = "chat", [DRAFTS] = "speculative@edit", [RELOADS] = "swap@pause"};
    Engine engines[2] = {HEALTHY, HEALTHY};
    for (size_t side = BASE; side <= HEAD; side++) {
        engines[side].gpu_layers = scene->change == OFFLOAD || scene->standing == OFFLOAD ? 30 : NAN;
        plant(&engines[side], scene->standing);
    }
    plant(&engines[scene->slow_side], scene->change);
    plant(&engines[scene->slow_side], second);
    Run run = {.kind = RUN_COMPARISON, .host.cpus = CPUS};
    for (size_t side = BASE; side <= HEAD; side++)
        *PUSH(run.targets, run.target_count) =
            (TargetInfo){.label = xstrdup(side_name(side)), .kind = "openai", .params = cJSON_CreateObject()};
    World world = {scene, rng_stream(scene->seed, PLANT_COUNT * scene->change + scene->standing), 1};
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        measure(&world, engines, CASES[i], &run);
    for (Plant each = 0; each < PLANT_COUNT; each++)
        if (WORKLOADS[each] && (each == scene->change || each == scene->standing ||
                                (scene->seed % 2 && each % 3 == scene->change % 3)))
            measure(&world, engines, WORKLOADS[each], &run);
    if (scene->later_requests)
        leave_only_first_request(&run, *scene->later_requests);
    if (scene->spins) {
        add_growth(&run, TIME_SPINNING, CASES[1], 1);
        add_growth(&run, TIME_FUNCTION, CASES[1], second == PROMPT ? 2 : 0);
    }
    Facts facts[2];
    for (size_t side = BASE; side <= HEAD; side++)
        describe(scene, &engines[side], &run, side, &facts[side]);
    Diagnosis diagnosis = {0};
    diagnose_pair(facts, &diagnosis.findings, &diagnosis.ruled_out);
    findings_sort(&diagnosis.findings);
    facts_release(&facts[BASE]);
    facts_release(&facts[HEAD]);
    run_release(&run);
    return diagnosis;
}

static void diagnosis_release(Diagnosis *diagnosis) {
    findings_release(&diagnosis->findings);
    strings_release(&diagnosis->ruled_out);
}

static const Finding *find(const Diagnosis *diagnosis, const char *code) {
    for (size_t i = 0; i < diagnosis->findings.count; i++)
        if (text_equal(diagnosis->findings.items[i].code, code))
            return &diagnosis->findings.items[i];
    return NULL;
}

#define IN_SCENE(condition, code, evidence)                                                                  \
    REQUIRE(condition,                                                                                       \
            "change %d, standing %d, slow side %zu, timers %d, busy %d, seed %d: %s fails for %s: %s",       \
            scene->change, scene->standing, scene->slow_side, scene->timers, scene->busy, (int)scene->seed,  \
            #condition, code, evidence)

/* A debug build slows the sampler too, so where that takes most of the time, its growth is a true cause. */
static bool is_true_cause(const Scene *scene, const char *code) {
    return text_equal(code, CODES[scene->change]) ||
           (scene->change == DEBUG && scene->standing == SAMPLER && text_equal(code, CODES[SAMPLER]));
}

static void check_truth(const Scene *scene, const Diagnosis *diagnosis) {
    const Findings *findings = &diagnosis->findings;
    for (const Finding *each = findings->items; each < findings->items + findings->count; each++) {
        IN_SCENE(each->about != ABOUT_NEITHER, each->code, each->evidence);
        IN_SCENE(!strings_contain(&diagnosis->ruled_out, each->code), each->code, each->evidence);
        IN_SCENE(!each->is_tip || (each->about == ABOUT_BOTH && !each->is_cause), each->code, each->evidence);
        if (!each->is_cause)
            continue;
        IN_SCENE(is_true_cause(scene, each->code), each->code, each->evidence);
        IN_SCENE(each->about == ABOUT_DIFFERENCE && share_is_set(&each->share), each->code, each->evidence);
        IN_SCENE(text_after(each->evidence, side_name(scene->slow_side)), each->code, each->evidence);
        IN_SCENE(!each->proven || (each->share.pct >= 50 && each->share.pct <= 100), each->code,
                 each->evidence);
    }
    if (CODES[scene->change])
        IN_SCENE(!strings_contain(&diagnosis->ruled_out, CODES[scene->change]), CODES[scene->change],
                 "ruled out");
}

/* A condition that has no degrees cannot be both standing and new. */
static bool is_possible(Plant change, Plant standing) {
    bool has_degrees = change <= DEPTH || change == OFFLOAD || (change >= THREADS && change <= PAGING);
    return change != standing || has_degrees;
}

TEST(no_cause_is_false_and_none_is_falsely_ruled_out) {
    for (uint64_t seed = 0; seed < SEEDS; seed++)
        for (Plant change = 0; change < PLANT_COUNT; change++)
            for (Plant standing = 0; standing < PLANT_COUNT; standing++)
                for (unsigned kind = 0; kind < 4 && is_possible(change, standing); kind++) {
                    Scene scene = {change,
                                   standing,
                                   .slow_side = (seed + change + standing) % 2,
                                   .timers = kind & 1,
                                   .busy = kind & 2,
                                   .silent_fast_side = seed % 2,
                                   .seed = seed};
                    Diagnosis diagnosis = diagnose_scene(&scene, NOTHING);
                    check_truth(&scene, &diagnosis);
                    diagnosis_release(&diagnosis);
                }
}

/* Saying nothing would pass the test above. */
TEST(each_known_change_is_named_on_either_side) {
    for (Plant change = 0; change < PLANT_COUNT; change++)
        for (size_t side = BASE; side <= HEAD && CODES[change] && change != HIDDEN_POOLS; side++) {
            const Scene *scene = &(Scene){change, .slow_side = side, .timers = true};
            Diagnosis diagnosis = diagnose_scene(scene, NOTHING);
            const Finding *cause = find(&diagnosis, CODES[change]);
            IN_SCENE(cause && cause->is_cause, CODES[change], "missed");
            bool is_measured = change <= DEPTH || (change >= BUFFERS && change <= RELOADS);
            IN_SCENE(cause->proven == is_measured, cause->code, cause->evidence);
            IN_SCENE(is_measured ? cause->share.pct > 85 : isnan(cause->share.pct), cause->code,
                     cause->evidence);
            diagnosis_release(&diagnosis);
        }
}

TEST(slower_decoding_has_no_cause_and_rules_out_what_the_timers_show) {
    Diagnosis diagnosis = diagnose_scene(&(Scene){DECODE, .slow_side = HEAD, .timers = true}, NOTHING);
    assert_int_equal(diagnosis.findings.count, 0);
    static const Plant SHOWN[] = {SAMPLER, OVERHEAD, TRANSPORT, NO_SIMD, DEBUG, THREADS, PAGING, BUFFERS};
    for (size_t i = 0; i < COUNT_OF(SHOWN); i++)
        REQUIRE(strings_contain(&diagnosis.ruled_out, CODES[SHOWN[i]]), "%s is not ruled out",
                CODES[SHOWN[i]]);
    diagnosis_release(&diagnosis);
}

TEST(paging_explains_a_slow_first_request_only_while_the_later_ones_may_be_slow_too) {
    static const Verdict LATER[] = {VERDICT_UNSURE, VERDICT_SAME};
    for (size_t i = 0; i < COUNT_OF(LATER); i++) {
        Diagnosis diagnosis =
            diagnose_scene(&(Scene){PAGING, .slow_side = HEAD, .later_requests = &LATER[i]}, NOTHING);
        assert_int_equal(find(&diagnosis, "memory-pressure")->is_cause, LATER[i] == VERDICT_UNSURE);
        diagnosis_release(&diagnosis);
    }
}

TEST(a_condition_of_both_sides_is_a_tip) {
    static const Plant STANDING[] = {SAMPLER, NO_SIMD, DEBUG, THREADS, OVERHEAD, CACHE, RELOADS};
    for (size_t i = 0; i < COUNT_OF(STANDING); i++) {
        Diagnosis diagnosis =
            diagnose_scene(&(Scene){DECODE, STANDING[i], .slow_side = HEAD, .timers = true}, NOTHING);
        const Finding *tip = find(&diagnosis, CODES[STANDING[i]]);
        REQUIRE(tip && tip->is_tip && !tip->proven, "%s is no tip", CODES[STANDING[i]]);
        assert_contains(tip->evidence, "both sides");
        diagnosis_release(&diagnosis);
    }
}

/* Sampling adds 8 ms to a token, and decoding 4.8. */
TEST(a_cause_of_a_part_leaves_the_rest_unexplained) {
    Diagnosis diagnosis = diagnose_scene(&(Scene){SAMPLER, .slow_side = HEAD, .timers = true}, DECODE);
    const Finding *cause = diagnosis.findings.items;
    assert_string_equal(cause->code, "sampler-bound");
    assert_string_equal(cause->share.case_name, "tg12:sampled");
    assert_near(cause->share.pct, 100 * 8 / 12.8, 3);
    assert_near(cause->share.unexplained_pct, 100 * 4.8 / 12.8, 3);
    assert_contains(find(&diagnosis, UNEXPLAINED_CODE)->evidence, "generation in pp8+tg12");
    diagnosis_release(&diagnosis);
}

TEST(a_busy_machine_is_a_tip_and_hides_whether_threads_queue_behind_each_other) {
    Diagnosis diagnosis = diagnose_scene(&(Scene){HIDDEN_POOLS, .slow_side = HEAD, .busy = true}, NOTHING);
    assert_true(find(&diagnosis, "noisy-machine")->is_tip);
    assert_false(strings_contain(&diagnosis.ruled_out, "too-many-threads"));
    diagnosis_release(&diagnosis);
}

TEST(new_spinning_points_to_a_pool_unless_a_function_grew_too) {
    const Scene scene = {HIDDEN_POOLS, .slow_side = HEAD, .spins = true};
    Diagnosis pool = diagnose_scene(&scene, NOTHING), function = diagnose_scene(&scene, PROMPT);
    assert_true(find(&pool, "too-many-threads")->is_cause && !find(&pool, "too-many-threads")->proven);
    assert_null(find(&function, "too-many-threads"));
    diagnosis_release(&pool);
    diagnosis_release(&function);
}

TEST(tokens_without_text_are_no_burst_and_no_overhead) {
    for (int timers = 0; timers < 2; timers++) {
        Diagnosis diagnosis =
            diagnose_scene(&(Scene){DECODE, .slow_side = HEAD, .timers = timers, .no_text = true}, NOTHING);
        assert_int_equal(diagnosis.findings.count, 0);
        assert_false(strings_contain(&diagnosis.ruled_out, "buffered-stream"));
        diagnosis_release(&diagnosis);
    }
}

/* Judges one target that ran and queued for these fractions of a second, while others used both CPUs. */
static Diagnosis diagnose_queueing(double cpu_s, double queued_s) {
    Run run = {.kind = RUN_FIGURES, .targets = &(TargetInfo){0}, .target_count = 1};
    Facts facts;
    facts_init(&facts);
    facts.run = &run;
    facts.contention =
        (Contention){.seconds = 1, .cpu_s = cpu_s, .queued_s = queued_s, .others_s = CPUS - cpu_s};
    facts_set(&facts, FACT_CPUS, CPUS, NULL);
    facts_set(&facts, FACT_THREADS, CPUS, NULL);
    Diagnosis diagnosis = {0};
    diagnose(&facts, &diagnosis.findings, &diagnosis.ruled_out);
    facts_release(&facts);
    return diagnosis;
}

TEST(only_a_target_that_works_all_the_time_loses_what_it_queues) {
    Diagnosis sleeper = diagnose_queueing(0.012, 0.4), worker = diagnose_queueing(0.4, 0.6);
    assert_false(find(&sleeper, "noisy-machine")->proven);
    assert_true(isnan(find(&sleeper, "noisy-machine")->cost_pct));
    assert_true(find(&worker, "noisy-machine")->proven);
    assert_near(find(&worker, "noisy-machine")->cost_pct, 60, 1e-9);
    diagnosis_release(&sleeper);
    diagnosis_release(&worker);
}

TEST(an_engines_own_count_of_threads_does_not_rule_out_its_libraries) {
    Diagnosis few = diagnose_queueing(0.8, 1.2), many = diagnose_queueing(1.2, 3.8);
    assert_false(strings_contain(&few.ruled_out, "too-many-threads"));
    assert_contains(find(&many, "too-many-threads")->remedy, "MKL_NUM_THREADS=1");
    diagnosis_release(&few);
    diagnosis_release(&many);
}

RUN_TESTS(T(no_cause_is_false_and_none_is_falsely_ruled_out), T(each_known_change_is_named_on_either_side),
          T(slower_decoding_has_no_cause_and_rules_out_what_the_timers_show),
          T(a_condition_of_both_sides_is_a_tip),
          T(paging_explains_a_slow_first_request_only_while_the_later_ones_may_be_slow_too),
          T(a_cause_of_a_part_leaves_the_rest_unexplained),
          T(a_busy_machine_is_a_tip_and_hides_whether_threads_queue_behind_each_other),
          T(new_spinning_points_to_a_pool_unless_a_function_grew_too),
          T(tokens_without_text_are_no_burst_and_no_overhead),
          T(only_a_target_that_works_all_the_time_loses_what_it_queues),
          T(an_engines_own_count_of_threads_does_not_rule_out_its_libraries))
