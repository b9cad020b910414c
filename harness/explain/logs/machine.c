/* The output of tools that people paste beside a log: nvidia-smi, lscpu, /proc/cpuinfo, the kernel's log and
 * a container's state. */
#include <string.h>

#include "harness/explain/logs/parser.h"

enum { LONGEST_FLAGS = 1024, MOST_GPUS = 16 };

static void on_smi(LogParser *parser, LogMatch *match) {
    strings_release(&parser->vram_total.log_lines);
    parser->vram_total.value = 0;
    on_gpu(parser, match);
}

static void on_smi_memory(LogParser *parser, LogMatch *match) {
    Fact *total = &parser->vram_total;
    if (total->value >= 0 && total->log_lines.count < MOST_GPUS) {
        total->value += match->values[0];
        strings_add(&total->log_lines, parser_evidence(parser, match));
    }
}

/* A list of flags without avx proves nothing, because it may have been cut short. */
static void on_flags(LogParser *parser, LogMatch *match) {
    const char *avx = memmem(match->end, strnlen(match->end, LONGEST_FLAGS), " avx ", 5);
    if (avx) {
        match->end = avx + 4;
        parser_set(parser, match, FACT_CPU_HAS_AVX, 1);
    }
}

static LogPattern PATTERNS[] = {
    {"NVIDIA-SMI " REAL, .handler = on_smi},
    {"MiB / " COUNT "MiB \\|", .handler = on_smi_memory},
    {"GPU 0: NVIDIA " WORD, .handler = on_gpu},
    {"fpu vme de pse", .handler = on_flags},
    {"Out of memory: Killed process", on_yes, .fact = FACT_OUT_OF_MEMORY},
    {"cgroup out of memory: Killed process", on_yes, .fact = FACT_OUT_OF_MEMORY},
    {"killed by the OOM killer", on_yes, .fact = FACT_OUT_OF_MEMORY},
    {"OOMKilled\": true", on_yes, .fact = FACT_OUT_OF_MEMORY},
    {"Reason: OOMKilled", on_yes, .fact = FACT_OUT_OF_MEMORY},
    {0},
};

const LogFormat MACHINE_LOG = {.patterns = PATTERNS};
