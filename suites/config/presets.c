#include "suites/config/presets.h"

#include <string.h>

#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

#define CPUS "\"$(getconf _NPROCESSORS_ONLN)\""
/* A virtual environment would not work once a build has been moved to the cache. */
#define PIP_INTO_OUT "python3 -m pip install --upgrade --target out "
#define SAFETENSORS_MODEL "model = hf:HuggingFaceTB/SmolLM2-135M-Instruct\n"

static const Preset PRESETS[] = {
    {"llama.cpp", "include/llama.h",
     "cmake -B out -DCMAKE_BUILD_TYPE=Release && cmake --build out --parallel " CPUS
     " --target llama-server llama-bench",
     "out/bin", "out/bin/", "",
     "kind = openai\n"
     "start = {program}llama-server --model {model} --port {port} --ctx-size {context} --n-gpu-layers "
     "{gpu_layers}\n"
     "param = context=8192\n"
     "# Left to itself, it offloads as much as is free at each start.\n"
     "param = gpu_layers=999\n"
     "\n# Its own benchmark, which leaves out tokenising, sampling and HTTP.\n"
     "[target llama-bench]\n{build}"
     "kind = llama-bench\n"
     "start = {program}llama-bench --model {model}\n"},
    {"ollama", "server/routes.go", "go build -o ollama .", "ollama", "./ollama", "ollama",
     "kind = ollama\n"
     "env = OLLAMA_HOST=127.0.0.1:{port}\n"
     "env = OLLAMA_CONTEXT_LENGTH={context}\n"
     "env = OLLAMA_NUM_PARALLEL={slots}\n"
     "env = OLLAMA_KEEP_ALIVE=-1\n"
     "param = context=8192\n"
     "param = slots=1\n"
     "# A store of its own leaves your models alone.\n"
     "start = OLLAMA_MODELS=\"$TOKPACE_PROJECT/.tokpace/ollama\" {program} serve\n"
     "setup = {program} show {model_id} >/dev/null 2>&1 || { f=$(mktemp) && printf 'FROM \"%s\"\\n' {model} "
     ">\"$f\" && "
     "{program} create {model_id} -f \"$f\" && rm \"$f\"; }\n"
     "served_model = {model_id}\n"},
    {"llama-cpp-python", "llama_cpp/server/app.py", PIP_INTO_OUT "'.[server]'", "out", "cd out && python3",
     "python3",
     "kind = openai\n"
     "# By default a new request would cut the running one short.\n"
     "start = {program} -m llama_cpp.server --model {model} --host 127.0.0.1 --port {port} --n_ctx {context} "
     "--n_gpu_layers {gpu_layers} --interrupt_requests false\n"
     "param = context=8192\n"
     "param = gpu_layers=-1\n"},
    {"mistral.rs", "mistralrs-core/Cargo.toml", "cargo build --release -p mistralrs-cli",
     "target/release/mistralrs", "target/release/mistralrs", "mistralrs",
     "kind = openai\n"
     "start = {program} serve --host 127.0.0.1 --port {port} --prefix-cache-n 0 -f {model}\n"},
    {"localai", "cmd/local-ai/main.go", "make build", "local-ai", "./local-ai", "local-ai",
     "kind = openai\n"
     "# It needs its llama-cpp back end: local-ai backends install llama-cpp\n"
     "start = d=\"$TOKPACE_PROJECT\"/.tokpace/localai/{model_id} && mkdir -p \"$d\" && cp -n {model} "
     "\"$d/model.gguf\"; "
     "{program} run --address 127.0.0.1:{port} --models-path \"$d\" --backends-path "
     "\"$TOKPACE_PROJECT/backends\"\n"
     "ready = /readyz\n"
     "served_model = model.gguf\n"},
    {"spice.ai", "bin/spiced/Cargo.toml", "cargo build --release -p spiced --features models",
     "target/release/spiced", "\"$OLDPWD\"/target/release/spiced", "spiced",
     "kind = openai\n"
     "start = d=\"$TOKPACE_PROJECT\"/.tokpace/spice/{model_id} && mkdir -p \"$d\" && cd \"$d\" && "
     "printf 'version: v1\\nkind: Spicepod\\nname: tokpace\\nmodels:\\n- name: measured\\n  from: "
     "\"file:%s\"\\n' {model} >spicepod.yaml && "
     "{program} --http 127.0.0.1:{port} --flight 127.0.0.1:0\n"
     "ready = /v1/ready\n"
     "served_model = measured\n"},
    {"vllm", "vllm/sampling_params.py", PIP_INTO_OUT ".", "out",
     "cd out && python3 -m vllm.entrypoints.cli.main", "vllm",
     "kind = openai\n{safetensors}"
     "start = {program} serve {model} --host 127.0.0.1 --port {port} --gpu-memory-utilization {memory} "
     "--enable-prompt-tokens-details\n"
     "# Under half, so that both sides of a comparison fit on one GPU.\n"
     "param = memory=0.45\n"
     "start_timeout = 15m\n"},
    {"sglang", "python/sglang/launch_server.py", PIP_INTO_OUT "./python", "out", "cd out && python3",
     "python3",
     "kind = openai\n{safetensors}"
     "start = {program} -m sglang.launch_server --model-path {model} --host 127.0.0.1 --port {port} "
     "--mem-fraction-static {memory} --enable-cache-report\n"
     "# Under half, so that both sides of a comparison fit on one GPU.\n"
     "param = memory=0.45\n"
     "start_timeout = 15m\n"},
};

/* Without its marks, so that "llamacpp" and "mistral-rs" are found. */
static char *bare_name(const char *name) {
    Buf bare = {0};
    for (; *name; name++)
        buf_add(&bare, name, !strchr(".-_ ", *name));
    return buf_take(&bare);
}

void preset_names(Strings *names) {
    for (size_t i = 0; i < COUNT_OF(PRESETS); i++)
        strings_add(names, PRESETS[i].name);
}

const Preset *preset_named(const char *name, Error *err) {
    const Preset *found = NULL;
    Strings known = {0};
    preset_names(&known);
    char *wanted = bare_name(name);
    for (const Preset *preset = PRESETS; preset < PRESETS + COUNT_OF(PRESETS); preset++) {
        char *bare = bare_name(preset->name);
        found = text_same_name(bare, wanted) ? preset : found;
        free(bare);
    }
    if (!found)
        text_unknown(err, "preset", name, &known);
    strings_release(&known);
    free(wanted);
    return found;
}

const Preset *preset_of_tree(void) {
    for (const Preset *preset = PRESETS; preset < PRESETS + COUNT_OF(PRESETS); preset++)
        if (file_exists(preset->signature_file))
            return preset;
    return NULL;
}

void preset_write(const Preset *preset, bool has_model, Buf *text) {
    bool builds = file_exists(preset->signature_file);
    char *whole = xprintf("[target %s]\n{build}%s", preset->name, preset->keys);
    for (const char *at = whole, *rest; *at; at = rest) {
        if ((rest = text_after(at, "{program}"))) {
            buf_puts(text, builds ? preset->built : preset->installed);
        } else if ((rest = text_after(at, "{build}"))) {
            if (builds)
                buf_printf(text, "build = %s\nartifacts = %s\n", preset->build, preset->artifacts);
        } else if ((rest = text_after(at, "{safetensors}"))) {
            buf_puts(text, has_model ? "" : SAFETENSORS_MODEL);
        } else {
            buf_putc(text, *at);
            rest = at + 1;
        }
    }
    free(whole);
}
