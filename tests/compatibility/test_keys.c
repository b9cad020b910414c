/* The expected keys are those of store-5.sql. If one changed, every history would start again. */
#include "common/formats/json.h"
#include "results/store/keys.h"
#include "tests/support/support.h"

TEST(a_machine_and_its_series_keep_their_keys) {
    Host host = {.cpu = "AMD EPYC",
                 .cpu_features = "avx avx2 avx512f avx512_vnni",
                 .architecture = "x86_64",
                 .allowed_cpus = 2};
    Hash hardware = key_of_host(&host);
    assert_string_equal(hardware.hex, "3f9e6f263c66a8c5");
    cJSON *params = cJSON_Parse("{\"threads\":2}");
    Hash series = key_of_series(
        hardware, "synthetic:tiny", "mine", params,
        "{\"prompt_tokens\":8,\"max_tokens\":4,\"context_tokens\":0,\"sampler\":{\"temperature\":0}}");
    assert_string_equal(series.hex, "66fb92b8c116959c");
    cJSON_Delete(params);
}

RUN_TESTS(T(a_machine_and_its_series_keep_their_keys))
