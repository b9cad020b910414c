/* Reads figures from the macOS kernel, through sysctl and Mach. */
#pragma once

#include <mach/mach.h>
#include <stdbool.h>
#include <stdint.h>

/* A sysctl of 32 or 64 bits; 0 if there is none of that name. */
uint64_t kernel_number(const char *name);
/* A sysctl that is text. `text` becomes "" if there is none of that name, or if the value does not fit. */
void kernel_text(const char *name, char *text, size_t size);
/* The port that Mach's host calls take. */
host_t kernel_host(void);

typedef struct {
    uint64_t used_bytes; /* as Activity Monitor counts: by programs, wired, and compressed */
    uint64_t page_ins;   /* since the machine started */
} KernelMemory;

/* The kernel may repeat its last answer for up to a second. */
bool kernel_memory(KernelMemory *memory);
