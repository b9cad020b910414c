/* A native driver for the tests of the profile. Its one argument may plant a slowdown, and a test may add one
 * to its text. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const char *plant = "";
static volatile double sink;

static double cpu_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* Repeats a statement for a length of CPU time, which no other work on the machine can change. */
#define REPEAT(ms, statement)                                                                                \
    for (double until = cpu_ms() + (ms); cpu_ms() < until;)                                                  \
        for (int i = 0; i < 2000; i++)                                                                       \
    statement

__attribute__((noinline)) static void attend(void) {
    REPEAT(1, sink += i);
}

__attribute__((noinline)) static void choose_token(void) {
    char text[32];
    REPEAT(strcmp(plant, "format") == 0 ? 5 : 0, sink += snprintf(text, sizeof text, "%d", i));
}

__attribute__((noinline)) static void await_others(void) {
#ifdef __x86_64__
    REPEAT(5, __builtin_ia32_pause());
#else
    REPEAT(5, __asm__ volatile("yield"));
#endif
}

__attribute__((noinline)) static void generate_token(void) {
    attend();
    choose_token();
    if (strcmp(plant, "spin") == 0)
        await_others();
    puts("{\"token\":\"a\"}");
}

int main(int count, char **arguments) {
    plant = count > 1 ? arguments[1] : "";
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("{\"protocol\":1,\"engine\":\"toy\"}");
    static char request[1 << 16];
    while (fgets(request, sizeof request, stdin)) {
        long tokens = strtol(strstr(request, "\"max_tokens\":") + strlen("\"max_tokens\":"), NULL, 10);
        if (strcmp(plant, "sleep") == 0)
            usleep(40000);
        for (long token = 0; token < tokens; token++)
            generate_token();
        printf("{\"done\":true,\"tokens\":%ld}\n", tokens);
    }
}
