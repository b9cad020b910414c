/* Describes this machine and the limits on this process. Each operating system has its own implementation. */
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
    char cpu_features[128]; /* the features that matter to inference, by their names on Linux */
    char architecture[72];
    char system[200]; /* distribution and kernel */
    size_t cpus;
    size_t allowed_cpus; /* in the affinity mask */
    uint64_t memory_bytes;
    HostLimits limits;
} Host;

void host_describe(Host *host);
/* The tightest limits among this process's control group and its ancestors. `root` is "/", except in
 * tests. */
HostLimits host_limits(const char *root);
/* The folder of the control group that sets the tightest CPU quota, to be freed. NULL if there is no
 * quota. */
char *host_quota_group(const char *root);
/* How many busy threads can run at once: `allowed_cpus`, capped by the whole CPUs in the quota. */
size_t host_threads_within(size_t allowed_cpus, HostLimits limits);
/* host_threads_within for this process. On a Mac, the efficiency cores do not count. */
size_t host_usable_threads(void);

/* The first CPU's frequency governor, to be freed; "" where the system has none, as in most VMs. */
char *host_governor(const char *root);

/* The memory that could be allocated now without swapping, within the control group's limit. 0 if that is not
 * known. */
uint64_t host_available_bytes(void);

/* On a system that always has a GPU, the reason why tokpace cannot read that GPU. NULL on other systems. */
const char *host_unread_gpu(void);
/* The first lines for a shell script that needs GNU's tar, cp and sha256sum. They put those tools on the
 * PATH, or fail with the names of the packages to install. */
const char *host_gnu_tools(void);

/* The path of the running program, to be freed, or NULL. */
char *host_program_path(void);
/* The path of a file in the running program's folder, to be freed. It is just `name` if that folder is not
 * known. */
char *host_path_beside_program(const char *name);
/* Asks the scheduler to run this process as soon as it wakes, even when every CPU is busy. Children do
 * not inherit that, and it needs no privilege. */
void host_prefer_quick_wakeups(void);
/* Raises the limit on open files, as far as is allowed, so that `count` sockets can be open. */
void host_allow_descriptors(size_t count);
/* Returns freed heap memory to the system. */
void host_trim_memory(void);
