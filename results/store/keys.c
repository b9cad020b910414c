#include "results/store/keys.h"

#include <string.h>

#include "common/util/alloc.h"
#include "suites/workload/workload.h"

enum { KEY_DIGITS = 16 };

/* Frees `text`. */
static Hash key_of(char *text) {
    Hash hash = hash_bytes(text, strlen(text));
    hash.hex[KEY_DIGITS] = '\0';
    free(text);
    return hash;
}

/* Memory is left out: the same machine reports a slightly different amount under each kernel. */
Hash key_of_host(const Host *host) {
    return key_of(xprintf("%s\n%s\n%s\n%zu\n%g", host->architecture, host->cpu, host->cpu_features,
                          host->allowed_cpus, host->limits.cpu_quota));
}

Hash key_of_named_hardware(const char *name) {
    return key_of(xprintf("imported\n%s", name ? name : ""));
}

Hash key_of_series(Hash hardware, const char *model, const char *target, const cJSON *params,
                   const char *case_params) {
    char *asked = json_print(params);
    Hash key = key_of(xprintf("%s\n%s\n%s\n%s\n%s", hardware.hex, model ? model : "", target,
                              asked ? asked : "", case_params));
    free(asked);
    return key;
}

Hash key_of_tracked_series(const char *target, const Case *spec) {
    Buf text = {0};
    buf_puts(&text, target);
    json_emit(&text, case_params(spec));
    return key_of(buf_take(&text));
}
