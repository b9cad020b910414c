/* What the tree takes from glibc and macOS lacks. There, the build includes this before every file. */
#pragma once

#include <stddef.h>
#include <sys/param.h>

/* Many system headers bring these, and the tree has its own. */
#undef MIN
#undef MAX

/* Limits are enum constants, and clang's -Wconversion objects when one meets a double. */
#pragma clang diagnostic ignored "-Wenum-float-conversion"

#define st_mtim st_mtimespec
#define st_ctim st_ctimespec

extern char **environ;

void *memrchr(const void *bytes, int wanted, size_t size);
/* strcmp, with each run of digits read as a number. Unlike glibc's, it takes no leading zero for a fraction.
 */
int strverscmp(const char *a, const char *b);
