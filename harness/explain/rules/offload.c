#include "harness/explain/rules/offload.h"

Remedies OFFLOAD_SOME = {
    [FAMILY_UNKNOWN] = "Put {n} layers on the GPU.",
    [FAMILY_TOKPACE] = "Pass --backend cuda --gpu-layers {n}.",
    [FAMILY_LLAMA_CPP] = "Pass -ngl {n}.",
    [FAMILY_OLLAMA] = "Set the option num_gpu to {n}, in the request or the Modelfile.",
    [FAMILY_LOCALAI] = "Set gpu_layers: {n} in the model's YAML file.",
    [FAMILY_LLAMA_CPP_PYTHON] = "Pass n_gpu_layers={n}, or --n_gpu_layers {n} to its server.",
    [FAMILY_MISTRAL_RS] = "Pass --num-device-layers {n}.",
};

Remedies OFFLOAD_ALL = {
    [FAMILY_UNKNOWN] = "Put as many layers on the GPU as fit.",
    [FAMILY_TOKPACE] = "Pass --backend cuda --gpu-layers all, or as many layers as fit.",
    [FAMILY_LLAMA_CPP] = "Pass -ngl 999, or as many layers as fit.",
    [FAMILY_OLLAMA] =
        "Leave the option num_gpu unset, and free the GPU's memory of other models ('ollama ps').",
    [FAMILY_LOCALAI] = "Set gpu_layers in the model's YAML file to as many layers as fit.",
    [FAMILY_LLAMA_CPP_PYTHON] = "Pass n_gpu_layers=-1, or as many layers as fit.",
    [FAMILY_MISTRAL_RS] = "Raise --num-device-layers to as many layers as fit, or leave it out.",
    [FAMILY_VLLM] = "Leave out --cpu-offload-gb.",
    [FAMILY_SGLANG] = "Leave out --cpu-offload-gb.",
};
