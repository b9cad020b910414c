/* The parts of glibc that tokpace uses and macOS lacks. On macOS, the build includes this header before every
 * file. */
#pragma once

#include <stddef.h>
#include <sys/param.h>

/* Many system headers define MIN and MAX, and common/util/alloc.h has its own. */
#undef MIN
#undef MAX

/* tokpace's limits are enum constants, and clang's -Wconversion warns when one is used with a double. */
#pragma clang diagnostic ignored "-Wenum-float-conversion"

#define st_mtim st_mtimespec
#define st_ctim st_ctimespec

extern char **environ;

void *memrchr(const void *bytes, int wanted, size_t size);
/* Like strcmp, with each run of digits read as a number. Unlike glibc's version, it does not read digits with
 * a leading zero as a fraction. */
int strverscmp(const char *a, const char *b);
