/* Describes a Mac. macOS has no control groups, affinity masks or frequency governors. */
#include "common/os/host.h"

#include <libproc.h>
#include <malloc/malloc.h>
#include <pthread/qos.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "common/embedded/embedded.h"
#include "common/os/kernel_macos.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

HostLimits host_limits(const char *root) {
    (void)root;
    return (HostLimits){0};
}

char *host_quota_group(const char *root) {
    (void)root;
    return NULL;
}

static size_t online_cpus(void) {
    uint64_t count = kernel_number("hw.activecpu");
    return count ? count : 1;
}

size_t host_usable_threads(void) {
    /* Only performance cores count. Every step of the engine would wait for the part that an efficiency core
     * took. */
    uint64_t fastest = kernel_number("hw.perflevel0.logicalcpu");
    return fastest ? fastest : online_cpus();
}

static void describe_features(Host *host) {
    static const struct {
        const char *name, *key;
    } NOTABLE[] = {
        {"avx", "hw.optional.avx1_0"},
        {"avx2", "hw.optional.avx2_0"},
        {"avx512f", "hw.optional.avx512f"},
        {"asimd", "hw.optional.neon"},
        {"asimddp", "hw.optional.arm.FEAT_DotProd"},
        {"i8mm", "hw.optional.arm.FEAT_I8MM"},
    };
    Buf found = {0};
    for (size_t i = 0; i < COUNT_OF(NOTABLE); i++)
        if (kernel_number(NOTABLE[i].key))
            buf_printf(&found, "%s%s", found.length ? " " : "", NOTABLE[i].name);
    snprintf(host->cpu_features, sizeof host->cpu_features, "%s", buf_text(&found));
    buf_release(&found);
}

void host_describe(Host *host) {
    *host = (Host){
        .cpus = online_cpus(), .allowed_cpus = online_cpus(), .memory_bytes = kernel_number("hw.memsize")};
    char cpu[sizeof host->cpu], version[32];
    kernel_text("machdep.cpu.brand_string", cpu, sizeof cpu);
    snprintf(host->cpu, sizeof host->cpu, "%s", *cpu ? cpu : "unknown");
    describe_features(host);
    kernel_text("kern.osproductversion", version, sizeof version);
    struct utsname names = {0};
    uname(&names);
    snprintf(host->architecture, sizeof host->architecture, "%.64s",
             text_equal(names.machine, "arm64") ? "aarch64" : names.machine);
    snprintf(host->system, sizeof host->system, "macOS %s%s, Darwin %.64s", version,
             kernel_number("sysctl.proc_translated") ? " under Rosetta" : "", names.release);
}

char *host_governor(const char *root) {
    (void)root;
    return xstrdup("");
}

uint64_t host_available_bytes(void) {
    KernelMemory memory;
    uint64_t total = kernel_number("hw.memsize");
    return kernel_memory(&memory) && memory.used_bytes < total ? total - memory.used_bytes : 0;
}

const char *host_unread_gpu(void) {
    return "tokpace cannot read a Mac's GPU";
}

const char *host_gnu_tools(void) {
    return embedded_text("common/os/scripts/gnu_tools_macos.sh");
}

char *host_program_path(void) {
    char path[PROC_PIDPATHINFO_MAXSIZE];
    return proc_pidpath(getpid(), path, sizeof path) > 0 ? xstrdup(path) : NULL;
}

void host_prefer_quick_wakeups(void) {
    /* The class applies to this thread alone. It also keeps the system from delaying the thread's timers to
     * save power. */
    pthread_set_qos_class_self_np(QOS_CLASS_USER_INTERACTIVE, 0);
}

void host_trim_memory(void) {
    malloc_zone_pressure_relief(NULL, 0);
}
