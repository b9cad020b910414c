#include "harness/profile/unwinder_linux.h"

#include <elfutils/libdwfl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/profile/code_file_linux.h"
#include "harness/profile/frame_names.h"
#include "harness/profile/symbol_table.h"

enum { LARGEST_PERF_MAP = 64 << 20 };

static const Frame UNKNOWN = {"[unknown]", FRAME_RUNTIME}, SPIN_HINT = {"[spin loop]", FRAME_SPIN};

typedef struct {
    pid_t id;
    Dwfl *dwfl;
    bool is_attached;
    bool is_fresh; /* its maps were read since the latest refresh */
    Buf perf_map;
    SymbolTable compiled; /* points into `perf_map` */
} Process;

struct Unwinder {
    Process *processes;
    size_t process_count;
    /* Files outlast processes, so that each is read once however often the sides are restarted. */
    StringTable paths;
    CodeFile **files;
    size_t file_count;
    StringTable compiled_names;
    /* The sample that is being unwound, and its addresses so far, the innermost first. */
    const CpuSample *sample;
    uint64_t addresses[DEEPEST_STACK];
    size_t depth;
};

static int no_debug_file(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
                         const char *path, const char *link, GElf_Word link_crc, char **found) {
    (void)module, (void)user, (void)name, (void)base, (void)path, (void)link, (void)link_crc, (void)found;
    return -1;
}

static pid_t next_thread(Dwfl *dwfl, void *unwinder, void **thread_context) {
    if (*thread_context)
        return 0;
    *thread_context = unwinder;
    return dwfl_pid(dwfl);
}

static bool read_stack(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *value, void *context) {
    (void)dwfl;
    const CpuSample *sample = ((const Unwinder *)context)->sample;
    if (address < sample->sp || sample->stack_size < sizeof *value ||
        address - sample->sp > sample->stack_size - sizeof *value)
        return false;
    memcpy(value, sample->stack + (address - sample->sp), sizeof *value);
    return true;
}

static bool set_registers(Dwfl_Thread *thread, void *context) {
    const CpuSample *sample = ((const Unwinder *)context)->sample;
    dwfl_thread_state_register_pc(thread, sample->pc);
    return dwfl_thread_state_registers(thread, 0, (unsigned)sample->register_count, sample->registers);
}

/* A return address lies after the call, perhaps in the next function, so the byte before it is named. */
static int take_frame(Dwfl_Frame *frame, void *context) {
    Unwinder *unwinder = context;
    Dwarf_Addr address = 0;
    if (!dwfl_frame_pc(frame, &address, NULL) || !address)
        return DWARF_CB_ABORT;
    unwinder->addresses[unwinder->depth] = unwinder->depth ? address - 1 : address;
    return ++unwinder->depth < DEEPEST_STACK ? DWARF_CB_OK : DWARF_CB_ABORT;
}

/* Anybody can write in /tmp, so only a plain file of this user's is believed. */
static void read_perf_map(Process *process) {
    char *path = xprintf("/tmp/perf-%d.map", (int)process->id);
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
        (size_t)status.st_size != process->perf_map.length) {
        symbol_table_release(&process->compiled);
        buf_clear(&process->perf_map);
        if (file_read(path, LARGEST_PERF_MAP, &process->perf_map, &(Error){0}))
            symbol_table_add_perf_map(&process->compiled, process->perf_map.data);
        symbol_table_sort(&process->compiled);
    }
    free(path);
}

static void read_maps(Unwinder *unwinder, Process *process) {
    static const Dwfl_Thread_Callbacks CALLBACKS = {
        .next_thread = next_thread, .memory_read = read_stack, .set_initial_registers = set_registers};
    process->is_fresh = true;
    dwfl_report_begin(process->dwfl);
    dwfl_linux_proc_report(process->dwfl, process->id);
    dwfl_report_end(process->dwfl, NULL, NULL);
    if (!process->is_attached)
        process->is_attached = dwfl_attach_state(process->dwfl, NULL, process->id, &CALLBACKS, unwinder);
    read_perf_map(process);
}

/* NULL only if libdw has no memory. */
static Process *process_of(Unwinder *unwinder, pid_t id) {
    static const Dwfl_Callbacks CALLBACKS = {.find_elf = dwfl_linux_proc_find_elf,
                                             .find_debuginfo = no_debug_file};
    size_t index = 0;
    while (index < unwinder->process_count && unwinder->processes[index].id != id)
        index++;
    if (index == unwinder->process_count)
        *PUSH(unwinder->processes, unwinder->process_count) =
            (Process){.id = id, .dwfl = dwfl_begin(&CALLBACKS)};
    Process *process = &unwinder->processes[index];
    if (process->dwfl && !process->is_fresh)
        read_maps(unwinder, process);
    return process->dwfl ? process : NULL;
}

static void process_release(Process *process) {
    dwfl_end(process->dwfl);
    symbol_table_release(&process->compiled);
    buf_release(&process->perf_map);
}

Unwinder *unwinder_new(void) {
    return xcalloc(1, sizeof(Unwinder));
}

/* A process that had no sample in the latest recording has probably ended, and is forgotten. */
void unwinder_refresh(Unwinder *unwinder) {
    Process *before = unwinder->processes;
    size_t count = unwinder->process_count;
    unwinder->processes = NULL;
    unwinder->process_count = 0;
    for (size_t i = 0; i < count; i++) {
        bool is_kept = before[i].is_fresh;
        before[i].is_fresh = false;
        if (is_kept)
            *PUSH(unwinder->processes, unwinder->process_count) = before[i];
        else
            process_release(&before[i]);
    }
    free(before);
}

static CodeFile *file_of(Unwinder *unwinder, const char *path) {
    size_t number = string_table_add(&unwinder->paths, path);
    if (number == unwinder->file_count) /* NOLINTNEXTLINE(bugprone-sizeof-expression) */
        *PUSH(unwinder->files, unwinder->file_count) = code_file_open(path);
    return unwinder->files[number];
}

/* A site with no frames means that the address is in no known code. `spare` may become its frame. */
static CodeSite site_at(Unwinder *unwinder, const Process *process, uint64_t address, Frame *spare) {
    const char *compiled = symbol_table_find(&process->compiled, address);
    if (compiled) {
        char *name = frame_name_of_symbol(compiled);
        *spare = (Frame){string_table_keep(&unwinder->compiled_names, name), frame_kind(name, "")};
        free(name);
        return (CodeSite){spare, 1, false};
    }
    Dwfl_Module *module = dwfl_addrmodule(process->dwfl, address);
    Dwarf_Addr start = 0, end = 0, bias = 0;
    const char *path = module ? dwfl_module_info(module, NULL, &start, &end, NULL, NULL, NULL, NULL) : NULL;
    if (!path || address < start || address >= end)
        return (CodeSite){0};
    if (!dwfl_module_getelf(module, &bias))
        bias = start;
    /* The name that libdw gives the vDSO has the process's id in it. */
    return code_file_site(file_of(unwinder, text_after(path, "[vdso") ? "vdso" : path), address - bias);
}

/* Adds the next frame outwards. Recursion, and a run of functions without names, become one frame. A
 * runtime's frames between two of code, such as those of std::function, are only noise, and are left out. */
static void push_frame(Frame *frames, size_t *count, Frame frame) {
    const Frame *inner = *count ? &frames[*count - 1] : NULL;
    bool is_noise = inner && ((frame.kind != FRAME_CODE && inner->kind == FRAME_CODE) ||
                              text_equal(inner->name, frame.name));
    if (*count < DEEPEST_STACK && !is_noise)
        frames[(*count)++] = frame;
}

size_t unwinder_stack(Unwinder *unwinder, const CpuSample *sample, Frame frames[DEEPEST_STACK]) {
    const Process *process = process_of(unwinder, sample->process);
    unwinder->sample = sample;
    unwinder->depth = 0;
    if (process && process->is_attached)
        dwfl_getthread_frames(process->dwfl, process->id, take_frame, unwinder);
    if (!unwinder->depth)
        unwinder->addresses[unwinder->depth++] = sample->pc;
    size_t count = 0;
    for (size_t i = 0; i < unwinder->depth; i++) {
        Frame spare;
        CodeSite site = process ? site_at(unwinder, process, unwinder->addresses[i], &spare) : (CodeSite){0};
        if (!i && site.is_spin_hint && site.frames[site.count - 1].kind != FRAME_SPIN)
            push_frame(frames, &count, SPIN_HINT);
        if (!i && !site.count)
            push_frame(frames, &count, UNKNOWN);
        for (size_t j = site.count; j-- > 0;)
            push_frame(frames, &count, site.frames[j]);
    }
    for (size_t i = 0; i < count / 2; i++) {
        Frame inner = frames[i];
        frames[i] = frames[count - 1 - i];
        frames[count - 1 - i] = inner;
    }
    return count;
}

void unwinder_free(Unwinder *unwinder) {
    for (size_t i = 0; i < unwinder->process_count; i++)
        process_release(&unwinder->processes[i]);
    for (size_t i = 0; i < unwinder->file_count; i++)
        code_file_close(unwinder->files[i]);
    free(unwinder->files);
    free(unwinder->processes);
    string_table_release(&unwinder->paths);
    string_table_release(&unwinder->compiled_names);
    free(unwinder);
}
