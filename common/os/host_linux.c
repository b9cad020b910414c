/* Describes a Linux machine, from /proc, /sys and the control groups. */
#include "common/os/host.h"

#include <malloc.h>
#include <sched.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

/* The file's text, or "" if it cannot be read. */
static char *read_or_empty(const char *folder, const char *name) {
    char *path = path_join(folder, name);
    Buf text = {0};
    Error ignored;
    file_read(path, (size_t)8 << 20, &text, &ignored);
    free(path);
    return buf_take(&text);
}

/* The file's `index`th word as a number; 0 for "max", a negative number or a missing file. */
static double read_number(const char *folder, const char *name, size_t index) {
    char *text = read_or_empty(folder, name);
    Strings words = {0};
    strings_split(&words, text, " \n");
    double value = 0;
    if (index >= words.count || !text_to_real(words.items[index], &value) || value < 0)
        value = 0;
    strings_release(&words);
    free(text);
    return value;
}

/* Lowers `limits` to those of one control group. A group has the files of cgroup v2 or those of v1, and a
 * missing file reads as 0, so each sum below has one term that counts. */
static void tighten(HostLimits *limits, const char *group) {
    double quota = read_number(group, "cpu.max", 0) + read_number(group, "cpu.cfs_quota_us", 0);
    double period = read_number(group, "cpu.max", 1) + read_number(group, "cpu.cfs_period_us", 0);
    if (quota > 0 && period > 0 && (limits->cpu_quota == 0 || quota / period < limits->cpu_quota))
        limits->cpu_quota = quota / period;
    /* cgroup v1 writes "no limit" as a number near 2^63. */
    double memory = read_number(group, "memory.max", 0) + read_number(group, "memory.limit_in_bytes", 0);
    if (memory > 0 && memory < 0x1p60 && (!limits->memory_bytes || memory < (double)limits->memory_bytes))
        limits->memory_bytes = (uint64_t)memory;
}

/* Visits this process's control groups and their ancestors. Sets `*quota_group` to the folder of the one with
 * the tightest CPU quota, if any has a quota. */
static HostLimits walk_groups(const char *root, char **quota_group) {
    HostLimits limits = {0};
    char *text = read_or_empty(root, "proc/self/cgroup");
    /* Each line is "ID:CONTROLLERS:PATH", with no controllers for version 2. In a container the path may
     * not exist, and the limits are then at the top of the mount, where the walk ends. */
    for (char *rest = text; rest;) {
        char *path = strsep(&rest, "\n");
        strsep(&path, ":");
        const char *controllers = strsep(&path, ":");
        for (char *end = path ? path + strlen(path) : NULL; end; end = strrchr(path, '/')) {
            *end = '\0';
            char *group = xprintf("%s/sys/fs/cgroup/%s%s", root, controllers, path);
            double before = limits.cpu_quota;
            tighten(&limits, group);
            if (limits.cpu_quota != before) {
                free(*quota_group);
                *quota_group = xstrdup(group);
            }
            free(group);
        }
    }
    free(text);
    return limits;
}

HostLimits host_limits(const char *root) {
    char *group = NULL;
    HostLimits limits = walk_groups(root, &group);
    free(group);
    return limits;
}

char *host_quota_group(const char *root) {
    char *group = NULL;
    walk_groups(root, &group);
    return group;
}

static size_t online_cpus(void) {
    long count = sysconf(_SC_NPROCESSORS_ONLN);
    return count > 0 ? (size_t)count : 1;
}

static size_t allowed_cpus(void) {
    cpu_set_t mask;
    return sched_getaffinity(0, sizeof mask, &mask) == 0 ? (size_t)CPU_COUNT(&mask) : online_cpus();
}

size_t host_usable_threads(void) {
    return host_threads_within(allowed_cpus(), host_limits("/"));
}

/* The value on the first line that starts with `key`, without quotes; "" if there is none. */
static char *find_value(const char *text, const char *key) {
    for (const char *line = text; line; line = strchr(line + 1, '\n')) {
        const char *value = text_after(*line == '\n' ? line + 1 : line, key);
        if (value) {
            value += strspn(value, " \t:=\"");
            return xstrndup(value, strcspn(value, "\"\n"));
        }
        if (!*line)
            break;
    }
    return xstrdup("");
}

static void describe_cpu(Host *host) {
    static const char *const NOTABLE[] = {"avx",      "avx2",  "avx_vnni", "avx512f", "avx512_vnni",
                                          "amx_int8", "asimd", "asimddp",  "i8mm",    "sve"};
    char *info = read_or_empty("/proc", "cpuinfo");
    bool x86 = strstr(info, "\nflags") != NULL;
    char *name = find_value(info, x86 ? "model name" : "CPU part");
    char *flags = find_value(info, x86 ? "flags" : "Features");
    Strings all = {0}, notable = {0};
    strings_split(&all, flags, " ");
    for (size_t i = 0; i < COUNT_OF(NOTABLE); i++)
        if (strings_contain(&all, NOTABLE[i]))
            strings_add(&notable, NOTABLE[i]);
    char *features = strings_join(&notable, " ");
    snprintf(host->cpu, sizeof host->cpu, "%s%s", x86 || !*name ? "" : "Arm part ", *name ? name : "unknown");
    snprintf(host->cpu_features, sizeof host->cpu_features, "%s", features);
    strings_release(&all);
    strings_release(&notable);
    free(features);
    free(flags);
    free(name);
    free(info);
}

void host_describe(Host *host) {
    *host = (Host){
        .cpus = online_cpus(),
        .allowed_cpus = allowed_cpus(),
        .memory_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE),
        .limits = host_limits("/"),
    };
    describe_cpu(host);
    struct utsname names = {0};
    uname(&names);
    char *release = read_or_empty("/etc", "os-release"), *distribution = find_value(release, "PRETTY_NAME");
    snprintf(host->architecture, sizeof host->architecture, "%s", names.machine);
    snprintf(host->system, sizeof host->system, "%.100s%sLinux %s", distribution, *distribution ? ", " : "",
             names.release);
    free(distribution);
    free(release);
}

char *host_governor(const char *root) {
    char *name = read_or_empty(root, "sys/devices/system/cpu/cpu0/cpufreq/scaling_governor");
    name[strcspn(name, "\n")] = '\0';
    return name;
}

uint64_t host_available_bytes(void) {
    char *info = read_or_empty("/proc", "meminfo"), *kilobytes = find_value(info, "MemAvailable");
    uint64_t available = 1024 * strtoull(kilobytes, NULL, 10), limit = host_limits("/").memory_bytes;
    free(kilobytes);
    free(info);
    return limit && (limit < available || !available) ? limit : available;
}

const char *host_unread_gpu(void) {
    return NULL;
}

const char *host_gnu_tools(void) {
    return "";
}

char *host_program_path(void) {
    return realpath("/proc/self/exe", NULL);
}

void host_prefer_quick_wakeups(void) {
    /* The kernel's sched_attr. From Linux 6.12, a task with a shorter slice preempts one with a longer
     * slice; earlier kernels ignore the field. */
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice_ns, deadline_ns, period_ns;
    } attributes = {
        .size = sizeof attributes, .policy = SCHED_OTHER, .flags = 1 /* reset on fork */, .slice_ns = 100000};
    /* If this process has a raised priority or another policy, the targets should inherit that, and resetting
     * on fork would take it away. */
    attributes.nice = getpriority(PRIO_PROCESS, 0);
    if (attributes.nice >= 0 && sched_getscheduler(0) == SCHED_OTHER)
        syscall(SYS_sched_setattr, 0, &attributes, 0);
}

void host_trim_memory(void) {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}
