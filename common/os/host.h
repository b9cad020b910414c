/* This machine and the limits on this process. Each operating system has its own implementation. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A limit of 0 means that there is none. */
typedef struct {
    double cpu_quota; /* in CPUs */
    uint64_t memory_bytes;
} HostLimits;

typedef struct {
    char cpu[128];
    char cpu_features[128]; /* those that matter to inference, by Linux's names */
    char architecture[72];
    char system[200]; /* distribution and kernel */
    size_t cpus;
    size_t allowed_cpus; /* in the affinity mask */
    uint64_t memory_bytes;
    HostLimits limits;
} Host;

void host_describe(Host *host);
/* The tightest limits of this process's control group and its ancestors. `root` stands for "/". */
HostLimits host_limits(const char *root);
/* The folder of the group that sets that CPU quota, to be freed; NULL if there is none. */
char *host_quota_group(const char *root);
/* How many busy threads fit: the affinity mask, capped by the whole CPUs in the quota. */
size_t host_threads_within(size_t allowed_cpus, HostLimits limits);
/* The same for this process, without the efficiency cores of a Mac. */
size_t host_usable_threads(void);

/* The first CPU's frequency governor, to be freed; "" where the system has none, as in most VMs. */
char *host_governor(const char *root);

/* What could be allocated now without swapping, within the limit. 0 if that is not known. */
uint64_t host_available_bytes(void);

/* Why a GPU that this machine is sure to have gives no readings; NULL if it need not have one. */
const char *host_unread_gpu(void);
/* Lines that start a shell script which needs GNU's tar, cp and sha256sum. They fail, naming the packages, if
 * those are missing. */
const char *host_gnu_tools(void);

/* The path of the running program, to be freed, or NULL. */
char *host_program_path(void);
/* The path, to be freed, of a file in its folder; just `name` if that is not known. */
char *host_path_beside_program(const char *name);
/* Asks the scheduler to run this process as soon as it wakes, even when every CPU is busy. Children do
 * not inherit that, and it needs no privilege. */
void host_prefer_quick_wakeups(void);
/* Raises the limit on open files, as far as is allowed, if `count` sockets would not fit under it. */
void host_allow_descriptors(size_t count);
/* Returns freed heap memory to the system. */
void host_trim_memory(void);
