/* A library that is preloaded into emulated programs, to make /proc/self/exe resolve to the program's wrapper
 * script. The programs start themselves and each other by that path, and without a binfmt handler the kernel
 * can start only the wrapper. Each wrapper passes its own path as argv[0]. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The program's children, such as sh, are native programs, which cannot load an arm64 library. */
__attribute__((constructor)) static void keep_from_children(void) {
    unsetenv("LD_PRELOAD");
}

char *realpath(const char *name, char *resolved) {
    char *(*next)(const char *, char *) = dlsym(RTLD_NEXT, "realpath");
    return next(strcmp(name, "/proc/self/exe") == 0 ? program_invocation_name : name, resolved);
}
