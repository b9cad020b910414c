/* Decides between a repository's safetensors and GGUF files, and tries the cache before the hub. */
#include "common/modelfile/hub_model.h"

#include <ctype.h>
#include <string.h>

#include "common/modelfile/hub.h"
#include "common/modelfile/model_file.h"
#include "common/modelfile/safetensors.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

static bool fetch_all(HubRepo *repo, const Strings *files, Error *err) {
    for (size_t i = 0; i < files->count; i++)
        if (hub_fetch(repo, files->items[i], err) != HUB_FOUND)
            return false;
    return true;
}

/* This is checked before the weights are fetched, so that a model that cannot be converted is not
 * downloaded. */
static bool is_convertible(const HubRepo *repo, Error *why_not) {
    char *path = hub_path(repo, "config.json");
    cJSON *config = json_read_file(path, why_not);
    bool convertible = config && model_file_check_config(config, why_not);
    cJSON_Delete(config);
    free(path);
    return convertible;
}

/* Returns HUB_ABSENT if the repository has no safetensors model, or has one that cannot be converted. In the
 * second case `inconvertible` says why. Pass NULL for `inconvertible` if no conversion is wanted. */
static HubResult fetch_safetensors(HubRepo *repo, char **path, Error *inconvertible, Error *err) {
    Strings files = {0};
    HubResult answer = hub_fetch(repo, "config.json", err);
    if (answer != HUB_FOUND)
        return answer;
    if (inconvertible && !is_convertible(repo, inconvertible))
        return HUB_ABSENT;
    /* These two files are optional. They are fetched first, so that cached weights imply that they were
     * looked for. */
    if (hub_fetch(repo, "tokenizer_config.json", err) == HUB_FAILED ||
        hub_fetch(repo, CHAT_TEMPLATE_FILE, err) == HUB_FAILED)
        return HUB_FAILED;
    answer = hub_fetch(repo, SAFETENSORS_SINGLE, err);
    if (answer == HUB_ABSENT) {
        answer = hub_fetch(repo, SAFETENSORS_INDEX, err);
        char *index = hub_path(repo, SAFETENSORS_INDEX);
        if (answer == HUB_FOUND && !safetensors_read_index(index, &files, err))
            answer = HUB_FAILED;
        free(index);
    }
    strings_add(&files, "tokenizer.json");
    if (answer == HUB_FOUND && !fetch_all(repo, &files, err))
        answer = HUB_FAILED;
    if (answer == HUB_FOUND)
        *path = hub_path(repo, "");
    strings_release(&files);
    return answer;
}

/* Whether the file's name has `type` as a whole word: "f16" must not match "bf16", nor "q4_0" match
 * "q4_0_4_4". */
static bool names_type(const char *file, const char *type) {
    for (const char *at = file; (at = strcasestr(at, type)); at++) {
        char after = at[strlen(type)];
        if ((at == file || !isalnum((unsigned char)at[-1])) && (!after || strchr(".-/", after)))
            return true;
    }
    return false;
}

static bool is_first_gguf_part(const char *file) {
    bool later_part = strstr(file, "-of-0") && !strstr(file, "-00001-of-");
    return text_ends_with(file, ".gguf") && !later_part && !strcasestr(file, "mmproj");
}

static bool fetch_gguf(HubRepo *repo, const char *type, const char *inconvertible, char **path, Error *err) {
    Strings files = {0}, models = {0}, parts = {0};
    bool ok = hub_list(repo, &files, err);
    const char *chosen = NULL;
    for (size_t i = 0; i < files.count; i++) {
        const char *file = files.items[i];
        if (!is_first_gguf_part(file))
            continue;
        strings_add(&models, file);
        if (names_type(file, type ? type : "q8_0") && (!chosen || strlen(file) < strlen(chosen)))
            chosen = file;
    }
    /* A file that is alone in the cache may be one of many on the hub, so ask the hub first if that is
     * allowed. */
    if (!chosen && !type && models.count == 1 && (repo->online || hub_is_offline()))
        chosen = models.items[0];
    if (ok && !chosen) {
        char *all = strings_join(&models, ", ");
        if (models.count)
            error_set(err, "no GGUF file has the type %s; the repository has %.2000s", type ? type : "q8_0",
                      all);
        else
            error_set(err, "the repository has no GGUF file, and %s",
                      *inconvertible ? inconvertible : "no safetensors model");
        free(all);
    }
    if (chosen)
        gguf_part_names(chosen, &parts);
    ok = ok && chosen && fetch_all(repo, &parts, err);
    if (ok)
        *path = hub_path(repo, chosen);
    strings_release(&parts);
    strings_release(&models);
    strings_release(&files);
    return ok;
}

static bool fetch_from(HubRepo *repo, const char *type, HubModel *model, Error *err) {
    WeightType parsed;
    Error inconvertible = {0};
    HubResult answer = HUB_ABSENT;
    if (!type || weight_type_parse(type, &parsed, &inconvertible))
        answer = fetch_safetensors(repo, &model->path, type ? &inconvertible : NULL, err);
    if (answer == HUB_FAILED ||
        (answer == HUB_ABSENT && !fetch_gguf(repo, type, inconvertible.message, &model->path, err)))
        return false;
    snprintf(model->commit, sizeof model->commit, "%s", repo->commit);
    return !repo->online || hub_remember(repo, err);
}

bool hub_model_fetch(HubModel *model, const char *repository, const char *type, const Progress *progress,
                     Error *err) {
    *model = (HubModel){0};
    HubRepo repo;
    bool named = hub_open(&repo, repository, false, progress, err);
    bool ok = named && fetch_from(&repo, type, model, err);
    hub_release(&repo);
    if (ok || !named)
        return ok;
    if (hub_is_offline())
        return FAIL(err, "it is not in the cache, and HF_HUB_OFFLINE forbids a download");
    ok = hub_open(&repo, repository, true, progress, err) && fetch_from(&repo, type, model, err);
    hub_release(&repo);
    return ok;
}
