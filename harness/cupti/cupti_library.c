#include "harness/cupti/cupti_library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "harness/cupti/protocol.h"

/* These are the versions of CUDA 11.8 to 13. Each has only added to the ends of the records that are read. */
enum { OLDEST_VERSION = 18, NEWEST_VERSION = 139999 };

#define HOW_TO_CHOOSE "Set " CUPTI_VARIABLE " to the path of a libcupti.so that suits the driver"
#define SET_ERROR(cupti, ...) (snprintf((cupti)->error, sizeof(cupti)->error, __VA_ARGS__), false)

bool cupti_check(Cupti *cupti, const char *action, CUptiResult result) {
    if (result == CUPTI_SUCCESS)
        return true;
    bool may_not_suit = result == CUPTI_ERROR_NOT_INITIALIZED || result == CUPTI_ERROR_UNKNOWN;
    const char *name = NULL;
    cupti->cuptiGetResultString(result, &name);
    return SET_ERROR(cupti, "CUPTI could not %s (%s, %u)%s", action, name ? name : "an unknown error",
                     (unsigned)result, may_not_suit ? ". " HOW_TO_CHOOSE : "");
}

static bool bind_functions(Cupti *cupti, void *library, const char *path) {
    const char *missing = NULL;
#define BIND(name) missing = (*(void **)&cupti->name = dlsym(library, #name)) ? missing : #name;
    CUPTI_FUNCTIONS(BIND)
#undef BIND
    uint32_t version = 0;
    if (missing)
        return SET_ERROR(cupti, "%.300s has no %s. " HOW_TO_CHOOSE, path, missing);
    if (!cupti_check(cupti, "give its version", cupti->cuptiGetVersion(&version)))
        return false;
    return (version >= OLDEST_VERSION && version <= NEWEST_VERSION) ||
           SET_ERROR(cupti, "%.300s has CUPTI's version %u, which is not of CUDA 11.8 to 13. " HOW_TO_CHOOSE,
                     path, version);
}

static void CUPTIAPI ignore_callback(void *context, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                     const void *data) {
    (void)context, (void)domain, (void)id, (void)data;
}

typedef enum { ABSENT, UNSUITABLE, IN_USE, SUBSCRIBED } Attempt;

/* No callback is needed. Subscribing is how CUPTI's clients find out about each other. */
static Attempt try_library(Cupti *cupti, const char *path, int flags) {
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL | flags);
    if (!library)
        return ABSENT;
    if (!bind_functions(cupti, library, path))
        return UNSUITABLE;
    CUpti_SubscriberHandle subscriber;
    CUptiResult result = cupti->cuptiSubscribe(&subscriber, ignore_callback, NULL);
    if (result != CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        return cupti_check(cupti, "start", result) ? SUBSCRIBED : UNSUITABLE;
    (void)SET_ERROR(cupti, "CUPTI is already in use, by another profiler or by the engine's own");
    return IN_USE;
}

/* A CUPTI that is newer than the driver does not start, so the search goes on to older ones. */
static Attempt try_folder(Cupti *cupti, const char *toolkit, const char *folder, int flags) {
    static const char *const VERSIONS[] = {".13", ".12", ".11.8", ""};
    Attempt best = ABSENT;
    for (size_t i = 0; best < IN_USE && i < sizeof VERSIONS / sizeof *VERSIONS; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s%slibcupti.so%s", toolkit, folder, VERSIONS[i]);
        Attempt attempt = try_library(cupti, path, flags);
        best = attempt > best ? attempt : best;
    }
    return best;
}

static Attempt search(Cupti *cupti) {
    /* PyTorch brings its own, and a second one must not be loaded beside it. */
    Attempt attempt = try_folder(cupti, "", "", RTLD_NOLOAD);
    if (attempt != ABSENT)
        return attempt;
    attempt = try_folder(cupti, "", "", 0);
    const char *toolkits[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda"};
    static const char *const FOLDERS[] = {"/lib64/", "/extras/CUPTI/lib64/", "/lib/"};
    for (size_t i = 0; i < sizeof toolkits / sizeof *toolkits; i++)
        for (size_t j = 0; attempt < IN_USE && toolkits[i] && j < sizeof FOLDERS / sizeof *FOLDERS; j++)
            attempt = try_folder(cupti, toolkits[i], FOLDERS[j], 0);
    return attempt;
}

bool cupti_open(Cupti *cupti) {
    const char *chosen = getenv(CUPTI_VARIABLE);
    bool is_chosen = chosen && *chosen;
    Attempt attempt = is_chosen ? try_library(cupti, chosen, 0) : search(cupti);
    if (attempt == SUBSCRIBED)
        cupti->error[0] = '\0';
    else if (attempt == ABSENT && is_chosen)
        return SET_ERROR(cupti, "cannot load " CUPTI_VARIABLE ": %s", dlerror());
    else if (!cupti->error[0])
        return SET_ERROR(cupti, "CUPTI was not found. It comes with the CUDA toolkit. " HOW_TO_CHOOSE);
    return attempt == SUBSCRIBED;
}
