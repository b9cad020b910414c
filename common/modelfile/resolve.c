/* Resolves the three kinds of model name: a path, hf:OWNER/NAME[:TYPE] and synthetic:SHAPE[:TYPE]. */
#include "common/modelfile/resolve.h"

#include <string.h>

#include "common/modelfile/hub_model.h"
#include "common/modelfile/synthetic.h"
#include "common/os/lock.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

/* What a cached GGUF file is made from: either a synthetic shape or a folder of safetensors. */
typedef struct {
    const ModelShape *shape;
    const char *folder;
} GgufSource;

/* Returns the path of the cached GGUF file for `name`, and writes the file first unless it exists. A lock
 * keeps two processes from writing it at once. */
static char *make_once(GgufSource source, const char *name, const char *version, WeightType type,
                       const Progress *progress, Error *err) {
    char *relative = xprintf("models/%s-%.12s-%s.gguf", name, version, WEIGHT_TYPES[type].name);
    char *path = path_in_cache(relative), *lock_path = xprintf("%s.lock", path);
    bool ok = file_exists(path);
    int lock =
        ok ? -1 : lock_take(lock_path, progress, "Waiting for another tokpace to write the model", err);
    if (lock >= 0) {
        GgufOutput output = {path, path_name(name), type, progress};
        ok = file_exists(path) || (source.shape ? synthetic_write(source.shape, &output, err)
                                                : gguf_convert(source.folder, &output, err));
        lock_release(lock);
    }
    free(lock_path);
    free(relative);
    if (ok)
        return path;
    free(path);
    return NULL;
}

static char *resolve_synthetic(char *shape_name, const char *type_name, const Progress *progress,
                               Error *err) {
    WeightType type = WEIGHT_Q8_0;
    const ModelShape *shape = synthetic_shape(shape_name, err);
    if (!shape || (type_name && !weight_type_parse(type_name, &type, err)))
        return NULL;
    text_lower(shape_name);
    char name[32], version[16];
    snprintf(name, sizeof name, "synthetic-%s", shape_name);
    snprintf(version, sizeof version, "v%d", SYNTHETIC_VERSION);
    return make_once((GgufSource){.shape = shape}, name, version, type, progress, err);
}

static char *resolve_hub(const char *repository, const char *type_name, const Progress *progress,
                         Error *err) {
    HubModel model;
    WeightType type;
    char *path = NULL;
    if (hub_model_fetch(&model, repository, type_name, progress, err)) {
        if (!type_name || !file_is_folder(model.path))
            path = xstrdup(model.path);
        else if (weight_type_parse(type_name, &type, err))
            path =
                make_once((GgufSource){.folder = model.path}, repository, model.commit, type, progress, err);
    }
    free(model.path);
    return path;
}

bool model_name_is_path(const char *name) {
    return !text_after(name, "hf:") && !text_after(name, "synthetic:");
}

static bool resolve_named(ResolvedModel *model, const char *name, const Progress *progress, Error *err) {
    char *path = NULL;
    if (model_name_is_path(name)) {
        if (!file_exists(name))
            return FAIL_ERRNO(err, "cannot open the model %s", name);
        path = xstrdup(name);
    } else {
        char *base_name = xstrdup(strchr(name, ':') + 1), *type = base_name;
        strsep(&type, ":");
        if (type && !*type)
            error_set(err, "the type after the last ':' is empty");
        else
            path = text_after(name, "hf:") ? resolve_hub(base_name, type, progress, err)
                                           : resolve_synthetic(base_name, type, progress, err);
        free(base_name);
    }
    if (!path)
        return FAIL_IN(err, "cannot get the model %s", name);
    model->name = xstrdup(name);
    model->path = path_absolute(path);
    free(path);
    return true;
}

bool model_resolve(ResolvedModel *model, const char *name, const Progress *progress, Error *err) {
    *model = (ResolvedModel){0};
    bool ok = resolve_named(model, name ? name : DEFAULT_MODEL, progress, err);
    /* A rate limit passes, so a fallback would make two runs on one machine measure different models. */
    if (ok || name || err->kind == ERROR_RATE_LIMITED || err->kind == ERROR_INTERRUPTED)
        return ok;
    model->fallback_reason = xstrdup(err->message);
    progress_notice(progress,
                    "Warning: %s\nGoing on with " FALLBACK_MODEL
                    ", which has the same shape and random weights.",
                    err->message);
    return resolve_named(model, FALLBACK_MODEL, progress, err);
}

void resolved_model_release(ResolvedModel *model) {
    free(model->name);
    free(model->path);
    free(model->fallback_reason);
    *model = (ResolvedModel){0};
}
