/* What people paste beside a log: nvidia-smi, lscpu, /proc/cpuinfo, the kernel's log and a container's state.
 */
#include <string.h>

#include "harness/explain/logs/reading.h"

enum { LONGEST_FLAGS = 1024, MOST_GPUS = 16 };

static void take_smi(LogReading *reading, LogMatch *match) {
    strings_release(&reading->vram_total.quotes);
    reading->vram_total.value = 0;
    take_gpu(reading, match);
}

static void take_smi_memory(LogReading *reading, LogMatch *match) {
    Fact *total = &reading->vram_total;
    if (total->value >= 0 && total->quotes.count < MOST_GPUS) {
        total->value += match->values[0];
        strings_add(&total->quotes, reading_quote(reading, match));
    }
}

/* A list without it may only have been cut short. */
static void take_flags(LogReading *reading, LogMatch *match) {
    const char *avx = memmem(match->end, strnlen(match->end, LONGEST_FLAGS), " avx ", 5);
    if (avx) {
        match->end = avx + 4;
        reading_set(reading, match, FACT_CPU_HAS_AVX, 1);
    }
}

static const LogPattern PATTERNS[] = {
    {"NVIDIA-SMI #", .take = take_smi},
    {"MiB / %MiB |", .take = take_smi_memory},
    {"GPU 0: NVIDIA @", .take = take_gpu},
    {"fpu vme de pse", .take = take_flags},
    {"Out of memory: Killed process", take_yes, .fact = FACT_OUT_OF_MEMORY},
    {"cgroup out of memory: Killed process", take_yes, .fact = FACT_OUT_OF_MEMORY},
    {"killed by the OOM killer", take_yes, .fact = FACT_OUT_OF_MEMORY},
    {"OOMKilled\": true", take_yes, .fact = FACT_OUT_OF_MEMORY},
    {"Reason: OOMKilled", take_yes, .fact = FACT_OUT_OF_MEMORY},
    {0},
};

const LogFormat MACHINE_READER = {FAMILY_UNKNOWN, .patterns = PATTERNS};
