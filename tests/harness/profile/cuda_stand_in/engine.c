/* A driver that runs on the stand-in. Its one argument may plant a slowdown. Like many engines, it has a
 * child process that does part of the GPU's work. It adds a line to "starts" for each start. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "stand_in.h"

static const char *plant = "";
static int to_worker[2], from_worker[2];

static double planted_ms(const char *name) {
    return strcmp(plant, name) == 0 ? 12 : 0;
}

__attribute__((noinline)) static void choose_token(void) {
    for (clock_t until = clock() + (clock_t)(planted_ms("host") * CLOCKS_PER_SEC / 1000); clock() < until;)
        for (volatile int i = 0; i < 20000; i++)
            continue;
}

static void work_for_parent(void) {
    close(to_worker[1]);
    cuInit(0);
    for (char byte; read(to_worker[0], &byte, 1) == 1;) {
        stand_in_launch("triton_mlp", 1, 0, 0.5 + planted_ms("worker"));
        stand_in_synchronize();
        if (write(from_worker[1], &byte, 1) != 1)
            break;
    }
    _exit(0);
}

static bool generate_token(void) {
    stand_in_launch("_Z11matmul_rowsILi8EEv9GpuMatmul", 0, 0, 1 + planted_ms("kernel"));
    stand_in_launch(NULL, 0, 0, 0.25);
    stand_in_launch("_Z6attend12GpuAttention", 0, 1, 1);
    stand_in_synchronize();
    char byte = 0;
    if (write(to_worker[1], &byte, 1) != 1 || read(from_worker[0], &byte, 1) != 1)
        return false;
    choose_token();
    return puts("{\"token\":\"a\"}") >= 0;
}

int main(int count, char **arguments) {
    plant = count > 1 ? arguments[1] : "";
    FILE *starts = fopen("starts", "a");
    if (!starts || pipe(to_worker) || pipe(from_worker))
        abort();
    fputs(getenv("CUDA_INJECTION64_PATH") ? "traced\n" : "plain\n", starts);
    fclose(starts);
    if (fork() == 0)
        work_for_parent();
    if (cuInit(0) != CUDA_SUCCESS)
        return 1;
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("{\"protocol\":1,\"engine\":\"toy\"}");
    static char request[1 << 16];
    while (fgets(request, sizeof request, stdin)) {
        long tokens = strtol(strstr(request, "\"max_tokens\":") + strlen("\"max_tokens\":"), NULL, 10);
        stand_in_launch("read_prompt", 0, 0, 1 + 4 * planted_ms("prompt"));
        stand_in_synchronize();
        for (long token = 0; token < tokens; token++)
            if (!generate_token())
                return 1;
        printf("{\"done\":true,\"tokens\":%ld}\n", tokens);
    }
}
