/* Both sides are traced, or neither: beside a side without a trace, every kernel would seem to be new. */
#include <dlfcn.h>
#include <string.h>

#include "common/os/file.h"
#include "common/os/host.h"
#include "common/util/alloc.h"
#include "common/util/secrets.h"
#include "common/util/text.h"
#include "harness/cupti/protocol.h"
#include "harness/profile/gpu_samples.h"
#include "harness/profile/gpu_trace_linux.h"
#include "harness/target/placeholders.h"

#define INJECTION_VARIABLE "CUDA_INJECTION64_PATH"
#define MOST_LOST_FRACTION 0.01

enum { MOST_LOSSES_IN_A_ROW = 1 };

typedef struct {
    SampleSource source;
    SampleSource *cpu; /* may be NULL */
    Error cpu_error;
    RunningTarget *sides;
    PairedProfile *result;
    GpuTrace *traces[2];
    size_t own_variables[2]; /* how many each target's environment had before */
    bool is_tracing;
    Error obstacle; /* why it is not tracing */
    bool uses_cuda; /* a side was seen to, so that the obstacle matters */
    bool has_work[2];
    size_t losses[2]; /* the latest collections that lost too much */
} GpuSamples;

static bool machine_has_driver(void) {
    if (file_exists("/dev/nvidiactl"))
        return true;
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (driver)
        dlclose(driver);
    return driver;
}

static bool has_loaded_driver(const RunningTarget *side) {
    Strings paths = {0};
    process_tree_code(&side->target->child.tree, &paths);
    bool found = false;
    for (size_t i = 0; i < paths.count; i++)
        found |= text_after(path_name(paths.items[i]), "libcuda.so") != NULL;
    strings_release(&paths);
    return found;
}

/* The library is beside the program in a build folder, and in lib/tokpace once installed. NULL if neither. */
static char *library_path(void) {
    static const char *const PLACES[] = {TRACE_LIBRARY, "../lib/tokpace/" TRACE_LIBRARY};
    for (size_t i = 0; i < COUNT_OF(PLACES); i++) {
        char *path = host_path_beside_program(PLACES[i]);
        if (*path == '/' && file_exists(path))
            return path;
        free(path);
    }
    return NULL;
}

static const char *variable_of(const RunningTarget *side, const char *name) {
    const char *own = placeholder_value(&side->target->env, name);
    return own ? (*own ? own : NULL) : text_env(name);
}

static bool inject(GpuSamples *self, Error *err) {
    for (size_t side = BASE; side <= HEAD; side++) {
        if (text_equal(variable_of(&self->sides[side], CUPTI_VARIABLE), "none"))
            return FAIL(err, CUPTI_VARIABLE " is none");
        if (variable_of(&self->sides[side], INJECTION_VARIABLE))
            return FAIL(err, INJECTION_VARIABLE " already names another tool");
        if (!(self->traces[side] = gpu_trace_open(err)))
            return false;
    }
    char *library = library_path();
    if (!library)
        return FAIL(err,
                    "this build has no " TRACE_LIBRARY ", which is built only where CUPTI's headers are");
    for (size_t side = BASE; side <= HEAD; side++) {
        Strings *env = &self->sides[side].target->env;
        strings_adopt(env, xprintf(INJECTION_VARIABLE "=%s", library));
        strings_adopt(env, xprintf(TRACE_SOCKET_VARIABLE "=%s", gpu_trace_address(self->traces[side])));
    }
    free(library);
    return true;
}

static void withdraw(GpuSamples *self) {
    self->is_tracing = false;
    for (size_t side = BASE; side <= HEAD; side++) {
        Strings *env = &self->sides[side].target->env;
        while (env->count > self->own_variables[side])
            free(env->items[--env->count]);
        gpu_trace_close(self->traces[side]);
        self->traces[side] = NULL;
    }
}

static bool has_ended_a_block(const GpuSamples *self) {
    for (size_t i = 0; i < self->result->profile_count; i++)
        if (self->result->profiles[i].blocks)
            return true;
    return false;
}

/* Blocks with and without kernels cannot be mixed, so the CPU's profile goes on alone only if no block has
 * kernels yet. If CUPTI still runs in a side, it costs that side time until it is restarted. */
static void give_up(GpuSamples *self, size_t side, bool may_still_run) {
    bool has_kernels = self->has_work[BASE] || self->has_work[HEAD];
    error_wrap(&self->obstacle, "%s", side_name(side));
    self->uses_cuda = true;
    self->source.needs_restart = may_still_run || has_kernels;
    if (has_kernels && has_ended_a_block(self))
        self->source.failure = self->obstacle.message;
    else
        self->has_work[BASE] = self->has_work[HEAD] = false;
    withdraw(self);
}

static bool take_records(GpuSamples *self, size_t index, GpuRecords *records, Error *err) {
    RunningTarget *side = &self->sides[index];
    if (!running_target_is_alive(side))
        return true;
    bool was_frozen = side->state == PROCESS_FROZEN;
    if (was_frozen)
        running_target_thaw(side);
    bool ok = gpu_trace_take(self->traces[index], records, err);
    if (was_frozen)
        running_target_freeze(side, false);
    return ok;
}

/* What loading and warming up did, or lost, is thrown away. */
static void record(SampleSource *source) {
    GpuSamples *self = (GpuSamples *)source;
    bool failed[2] = {false, false};
    for (size_t side = BASE; self->is_tracing && side <= HEAD; side++) {
        GpuRecords earlier = {0};
        failed[side] = !take_records(self, side, &earlier, &self->obstacle);
        gpu_timeline_release(&earlier.timeline);
    }
    if (failed[BASE] || failed[HEAD])
        give_up(self, failed[HEAD] ? HEAD : BASE, failed[BASE] != failed[HEAD]);
    if (self->cpu)
        self->cpu->record(self->cpu);
}

static bool check_records(GpuSamples *self, size_t side, const GpuRecords *records, bool is_sliced,
                          Error *err) {
    if (!records->answered && running_target_is_alive(&self->sides[side]) &&
        has_loaded_driver(&self->sides[side]))
        return FAIL(err, "it has loaded CUDA's driver, but has not initialised it with " INJECTION_VARIABLE
                         " set");
    if (is_sliced && records->timeline.count)
        return FAIL(err, "a GPU goes on while its side is frozen. Use --pairing alternating");
    bool has_lost =
        records->worker_ended || (double)records->lost > MOST_LOST_FRACTION * (double)records->timeline.count;
    if (running_target_is_alive(&self->sides[side]))
        self->losses[side] = has_lost ? self->losses[side] + 1 : 0;
    return self->losses[side] <= MOST_LOSSES_IN_A_ROW || FAIL(err, "too many of CUPTI's records were lost");
}

static bool collect(SampleSource *source, const Turn *turns, size_t count,
                    const ProcessTree *const trees[2]) {
    GpuSamples *self = (GpuSamples *)source;
    GpuRecords records[2] = {0};
    for (size_t side = BASE; count && side <= HEAD; side++) {
        if (!self->is_tracing)
            self->uses_cuda = self->uses_cuda || has_loaded_driver(&self->sides[side]);
        else if (!take_records(self, side, &records[side], &self->obstacle) ||
                 !check_records(self, side, &records[side], turns->is_slice, &self->obstacle))
            give_up(self, side, true);
    }
    bool is_whole = true;
    Turn *with_gpu = xcalloc(count + 1, sizeof *with_gpu);
    for (size_t i = 0; i < count; i++) {
        const GpuTimeline *timeline = &records[turns[i].side].timeline;
        with_gpu[i] = turns[i];
        is_whole &= !self->is_tracing || !self->losses[turns[i].side];
        if (!self->is_tracing || !timeline->count)
            continue;
        with_gpu[i].gpu = timeline;
        gpu_timeline_add_turn(timeline, &turns[i]);
        self->has_work[turns[i].side] = true;
    }
    if (self->cpu)
        is_whole &= self->cpu->collect(self->cpu, with_gpu, count, trees);
    else if (source->failure != self->obstacle.message)
        source->failure = self->has_work[BASE] || self->has_work[HEAD] ? NULL : self->cpu_error.message;
    free(with_gpu);
    gpu_timeline_release(&records[BASE].timeline);
    gpu_timeline_release(&records[HEAD].timeline);
    return is_whole;
}

static void add_notes(GpuSamples *self) {
    Strings *notes = &self->result->notes;
    bool has_kernels = self->has_work[BASE] || self->has_work[HEAD];
    secrets_redact_error(&self->obstacle);
    if (self->uses_cuda && !has_kernels)
        strings_adopt(
            notes, xprintf("No GPU kernels were traced: %s.%s", self->obstacle.message,
                           self->cpu ? " Time in [libcuda.so] or off the CPU may be a wait for them." : ""));
    if (self->has_work[BASE] != self->has_work[HEAD] && has_ended_a_block(self))
        strings_adopt(notes,
                      xprintf("Only %s ran GPU kernels.", side_name(self->has_work[BASE] ? BASE : HEAD)));
    if (has_kernels && !self->cpu)
        strings_adopt(notes, xprintf("Only the GPU was profiled: %.*s.",
                                     (int)strcspn(self->cpu_error.message, "\n"), self->cpu_error.message));
}

static void close_source(SampleSource *source) {
    GpuSamples *self = (GpuSamples *)source;
    add_notes(self);
    withdraw(self);
    if (self->cpu)
        self->cpu->close(self->cpu);
    free(self);
}

SampleSource *gpu_samples_join(SampleSource *cpu, const Error *cpu_error, RunningTarget sides[2],
                               PairedProfile *result) {
    if (!machine_has_driver())
        return cpu;
    GpuSamples *self = xcalloc(1, sizeof *self);
    *self = (GpuSamples){.source = {.record = record, .collect = collect, .close = close_source},
                         .cpu = cpu,
                         .cpu_error = *cpu_error,
                         .sides = sides,
                         .result = result,
                         .own_variables = {sides[BASE].target->env.count, sides[HEAD].target->env.count}};
    self->is_tracing = inject(self, &self->obstacle);
    return &self->source;
}
