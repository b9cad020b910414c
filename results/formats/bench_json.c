/* llama-bench -o json and -o jsonl. */
#include "results/formats/bench.h"

static void read_object(Sheet *sheet, const FoundObject *found) {
    bench_add_test(sheet, found->object, found->at);
}

const Importer BENCH_JSON = {"llama-bench JSON", .read_object = read_object};
