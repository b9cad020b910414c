#include "tests/support/simulation.h"

#include "common/util/text.h"
#include "harness/measure/measurement_warnings.h"
#include "results/stats/compare/verdicts.h"
#include "results/stats/summary/summary.h"
#include "suites/workload/workload.h"
#include "tests/support/support.h"

/* A simulated target. Its next event comes after a wait, which passes even while it is frozen, and then some
 * work, which does not. */
typedef struct {
    Target target;
    Script script;
    double start_factor;
    Slowness slowness;
    size_t cold, requests, served, left, asked, prompt_tokens, layers;
    const char *text; /* of this request's tokens, or NULL */
    cJSON *description;
    Event next;
    int64_t wait_end_ns, work_ns, since_ns;
    int64_t worker_ns, spinner_ns;
    bool pauses, frozen, failed;
} Simulated;

Simulation sim;
static Simulated targets[SIM_MOST_TARGETS];
static int64_t freezes;

static size_t side_of(const Target *target) {
    return (size_t)((const Simulated *)target - targets);
}

static int64_t due_ns(const Simulated *self) {
    return self->frozen || !self->next.kind ? INT64_MAX
                                            : MAX(self->wait_end_ns, self->since_ns) + self->work_ns;
}

/* Accounts for the time since the last call, in the work that is left and in the threads' busy times. */
static void catch_up(Simulated *self) {
    int64_t awake_ns = self->frozen ? 0 : sim.now_ns - self->since_ns;
    int64_t worked_ns = MIN(MAX(MIN(awake_ns, sim.now_ns - self->wait_end_ns), 0), self->work_ns);
    self->work_ns -= worked_ns;
    self->worker_ns += self->script.spins_in_waits ? awake_ns : worked_ns;
    self->spinner_ns += awake_ns;
    self->since_ns = sim.now_ns;
}

static int64_t fake_now(__attribute__((unused)) Clock *clock) {
    return sim.now_ns;
}

/* The real tokpace uses about 130 microseconds of CPU for each turn, including reading the tokens. */
static int64_t fake_own_cpu(__attribute__((unused)) Clock *clock) {
    return 130000 * freezes;
}

static bool fake_wait(Clock *clock, struct pollfd *fds, __attribute__((unused)) size_t count,
                      int64_t until_ns) {
    Simulated *self = &targets[fds->fd];
    /* As in a real suspension, tokpace's clock leaves out the suspended time, during which the target reaches
     * its next event. */
    if (sim.suspends_ns && sim.now_ns >= sim.suspends_ns) {
        sim.suspends_ns = self->work_ns = self->wait_end_ns = 0;
        clock->resumes++;
    }
    sim.now_ns = MAX(MIN(due_ns(self), until_ns), sim.now_ns);
    return due_ns(self) <= sim.now_ns;
}

/* A word's text comes with its last token. */
static const char *next_text(const Simulated *self) {
    static const char *const WORDS[] = {" one", " two", " three", " four", " five"};
    size_t per_word = MAX(self->script.tokens_per_word, 1), index = self->asked - self->left;
    if (self->text)
        return self->text;
    return index % per_word == per_word - 1 ? WORDS[index / per_word % COUNT_OF(WORDS)] : "";
}

static void schedule(Simulated *self, EventKind kind, double wait_ms, double work_ms, size_t tokens) {
    catch_up(self);
    self->next = (Event){
        .kind = kind, .tokens = tokens, .text = next_text(self), .prompt_tokens = self->prompt_tokens};
    self->wait_end_ns = sim.now_ns + llround(wait_ms * 1e6);
    self->work_ns = llround(work_ms * 1e6);
}

static void schedule_first(Simulated *self) {
    const Script *script = &self->script;
    double work_ms = script->prompt_ms * self->slowness.prompt + (self->cold ? script->cold_ms : 0);
    if (script->buffers)
        work_ms += (double)(self->left - 1) * script->token_ms * self->slowness.token;
    if (script->stalls_every && self->requests % script->stalls_every == 0)
        work_ms += script->stall_ms;
    if (script->stall_share && rng_unit(&sim.rng) < script->stall_share)
        work_ms += script->stall_ms;
    schedule(self, EVENT_TOKENS, script->hangs ? 1e12 : script->first_wait_ms, work_ms,
             script->buffers ? self->left : 1);
    if (self->cold)
        self->cold--;
}

static bool sim_start(Target *target, Error *error) {
    Simulated *self = (Simulated *)target;
    size_t loaded = 1;
    for (size_t i = 0; i < sim.run.target_count; i++)
        if (running_target_is_alive(&sim.sides[i]))
            loaded++;
    sim.most_loaded = MAX(sim.most_loaded, loaded);
    self->start_factor = exp(self->script.start_noise * random_normal(&sim.rng)) *
                         (1 + self->script.two_speeds * (double)rng_below(&sim.rng, 2));
    self->cold = 1 + self->script.cold_requests;
    self->served = 0;
    self->frozen = self->failed = false;
    schedule(self, EVENT_READY, 0, self->script.load_ms, 0);
    self->layers =
        loaded > 1 && self->script.layers_beside ? self->script.layers_beside : self->script.layers;
    cJSON_Delete(self->description);
    self->next.details = self->description = self->layers ? cJSON_CreateObject() : NULL;
    if (self->layers)
        json_add_size(cJSON_AddObjectToObject(self->description, "settings"), "gpu_layers", self->layers);
    return loaded == 1 || self->script.fault != FAILS_BESIDE_ANOTHER || FAIL(error, "out of memory");
}

static bool sim_submit(Target *target, const Request *request, int64_t *sent_ns, Error *error) {
    Simulated *self = (Simulated *)target;
    *sent_ns = sim.now_ns;
    double factor =
        self->start_factor *
        (self->script.request_noise ? exp(self->script.request_noise * random_normal(&sim.rng)) : 1);
    if (self->script.ages_after && self->served >= self->script.ages_after)
        factor *= 1 + self->script.ageing;
    if (self->layers)
        factor *= (double)self->script.layers / (double)self->layers;
    self->pauses = self->script.pause_share && rng_unit(&sim.rng) < self->script.pause_share;
    self->text =
        !self->script.text_share || rng_unit(&sim.rng) < self->script.text_share ? self->script.text : NULL;
    Slowness noise = sim.noise ? sim.noise(side_of(target), request) : (Slowness){1, 1};
    self->slowness = (Slowness){factor * noise.prompt, factor * noise.token};
    self->requests++;
    self->asked = self->left = self->script.stops_after
                                   ? self->script.stops_after
                                   : request->max_tokens * MAX(self->script.tokens_per_word, 1);
    self->prompt_tokens = self->script.reads_at_most ? self->script.reads_at_most : request->prompt_tokens;
    if (request->context)
        schedule(self, EVENT_START, 0, self->script.fill_ms, 0);
    else
        schedule_first(self);
    self->served++;
    return self->served < 3 || self->script.fault != FAILS_WITH_AGE || FAIL(error, "worn out");
}

static size_t sim_descriptors(const Target *target, struct pollfd fds[TARGET_MOST_FDS]) {
    /* The descriptor only tells fake_wait which target is being waited for. */
    fds[0].fd = (int)side_of(target);
    return 1;
}

static bool sim_transfer(Target *target, Error *error) {
    return !((Simulated *)target)->failed || FAIL(error, "Interrupted system call");
}

static bool sim_next_event(Target *target, Event *event, __attribute__((unused)) Error *error) {
    Simulated *self = (Simulated *)target;
    *event = due_ns(self) <= sim.now_ns ? self->next : (Event){0};
    event->at_ns = sim.now_ns;
    self->left -= event->tokens;
    if (event->kind == EVENT_START)
        schedule_first(self);
    else if (event->kind == EVENT_TOKENS && self->left)
        schedule(self, EVENT_TOKENS, self->script.token_wait_ms,
                 self->script.token_ms * self->slowness.token +
                     (self->pauses && self->left == self->asked / 2 ? self->script.stall_ms : 0),
                 1);
    else if (event->kind == EVENT_TOKENS)
        schedule(self, EVENT_DONE, 0, 0.1, 0);
    else if (event->kind)
        schedule(self, EVENT_NONE, 0, 0, 0);
    return true;
}

static void sim_stop(Target *target, bool cancel) {
    sim.now_ns += cancel ? 0 : llround(((Simulated *)target)->script.exit_ms * 1e6);
}

static void sim_freeze(Target *target, __attribute__((unused)) bool settle) {
    Simulated *self = (Simulated *)target;
    catch_up(self);
    self->frozen = true;
    freezes++;
    self->failed |=
        self->script.fault == FAILS_WHEN_THAWED ||
        (self->script.fault == FAILS_WHEN_SLICED && sim.sides[side_of(target)].last_request_sliced);
}

static void sim_thaw(Target *target) {
    Simulated *self = (Simulated *)target;
    catch_up(self);
    self->frozen = false;
}

/* The threads belong to process 0, which does not exist, so no real thread gets pinned to a CPU. */
static Activity sim_activity(const Target *target) {
    Simulated *self = &targets[side_of(target)];
    catch_up(self);
    Activity activity = {xcalloc(2, sizeof(Thread)), self->script.spinner ? 2 : 1, self->worker_ns};
    activity.threads[0] = (Thread){0, 1, self->worker_ns, self->worker_ns};
    activity.threads[1] = (Thread){0, 2, self->spinner_ns, self->spinner_ns};
    return activity;
}

static const Freezer FREEZER = {sim_freeze, sim_thaw, sim_activity};
static const TargetKind KINDS[] = {
    {"local", &FREEZER, .start = sim_start, sim_submit, sim_descriptors, sim_transfer, sim_next_event,
     sim_stop},
    {"remote", .start = sim_start, sim_submit, sim_descriptors, sim_transfer, sim_next_event, sim_stop}};

Measurement *sim_prepare(const char *names, const Script *scripts, size_t count) {
    static Clock clock = {fake_now, fake_wait, fake_own_cpu};
    static Prompts prompts;
    if (!prompts.openers.count)
        prompts_init(&prompts);
    run_release(&sim.run);
    sim.run.seed = (int64_t)(rng_next(&sim.rng) >> 40);
    measure_context_init(&sim.measuring, &sim.run, &prompts, 0, NULL);
    sim.measuring.resumes = clock.resumes;
    sim.now_ns = 0;
    sim.most_loaded = 0;
    Strings cases = {0};
    strings_split(&cases, names, ",");
    for (size_t i = 0; i < cases.count; i++) {
        Measurement *measurement = PUSH(sim.run.measurements, sim.run.measurement_count);
        *measurement = (Measurement){.spec = {.gate = METRIC_BIT(METRIC_TTFT_MS) | METRIC_BIT(METRIC_GEN_TPS),
                                              .report = REQUEST_TIMINGS,
                                              .warmup = 1,
                                              .min_samples = 6,
                                              .max_samples = 30,
                                              .time_s = 10},
                                     .results = {{.target_index = BASE}, {.target_index = HEAD}},
                                     .result_count = MIN(count, 2)};
        assert_ok(case_set_name(&measurement->spec, cases.items[i], &err));
        if (measurement->spec.endurance)
            measurement->spec.gate = measurement->spec.report = 0;
    }
    strings_release(&cases);
    sim.sides[HEAD] = (RunningTarget){0};
    for (size_t i = 0; i < count; i++) {
        PUSH(sim.run.targets, sim.run.target_count)->label =
            i <= HEAD ? xstrdup(side_name(i)) : xprintf("target%zu", i);
        cJSON_Delete(targets[i].description);
        targets[i] = (Simulated){
            {&KINDS[scripts[i].cannot_freeze ? 1 : 0], &clock, .start_timeout_s = 600, .log = {-1}},
            scripts[i]};
        running_target_init(&sim.sides[i], &sim.measuring, &targets[i].target, i);
    }
    return sim.run.measurements;
}

static bool finish_case(__attribute__((unused)) void *context, Measurement *measurement,
                        __attribute__((unused)) Error *error) {
    summary_figures(measurement);
    warn_about_measurement(&sim.run, measurement);
    return true;
}

static uint64_t unknown_memory(void) {
    return 0;
}

void sim_guard(void) {
    for (size_t i = 0; i < sim.run.measurement_count; i++)
        case_add_guards(&sim.run.measurements[i].spec,
                        ENDURANCE_METRICS | METRIC_BIT(METRIC_BROKEN_PCT) | (i ? 0 : FOOTPRINT_METRICS));
}

bool sim_compare(ComparisonPolicy policy, Error *error) {
    policy.gated_rows = sim.rows_elsewhere;
    sim.run.budget_s = policy.budget.seconds;
    for (size_t i = 0; i < sim.run.measurement_count; i++)
        policy.gated_rows += verdicts_gated_rows(&sim.run.measurements[i].spec);
    return measure_comparison(sim.sides, &policy, (ComparisonHooks){finish_case, NULL, unknown_memory},
                              error);
}

const MetricComparison *sim_row(Metric metric) {
    for (size_t i = 0; i < sim.run.measurement_count; i++)
        if (measurement_row(&sim.run.measurements[i], metric))
            return measurement_row(&sim.run.measurements[i], metric);
    fail_at(__FILE__, __LINE__, "no row for %s", METRICS[metric].name);
}

bool sim_left_unchecked(const char *words) {
    for (size_t i = 0; i < sim.run.unchecked.count; i++)
        if (strstr(sim.run.unchecked.items[i], words))
            return true;
    return false;
}

bool sim_found(const char *code) {
    for (size_t i = 0; i < sim.run.findings.count; i++)
        if (text_equal(sim.run.findings.items[i].code, code))
            return true;
    return false;
}
