/* Imports `llama-bench -o json` and `-o jsonl`. */
#include "results/import/llama_bench.h"

static void read_object(SummaryTable *summary, const FoundObject *found) {
    llama_bench_add_test(summary, found->object, found->at);
}

const Importer LLAMA_BENCH_JSON = {"llama-bench JSON", .read_object = read_object};
