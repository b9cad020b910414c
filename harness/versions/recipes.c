#include "harness/versions/recipes.h"

#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/secrets.h"
#include "common/util/text.h"
#include "harness/versions/pinned_version.h"

struct Recipe {
    char *commit; /* NULL for the work tree */
    Project project;
    TargetSpecs target;
    bool usable; /* false if reading it failed */
    Recipe *next;
};

void recipes_init(Recipes *recipes, const Project *project, const TargetSpec *base, bool named) {
    *recipes = (Recipes){.project = project, .base = base, .named = named};
}

static bool read_recipe(const Recipes *recipes, Recipe *recipe, Error *err) {
    Project *project = &recipe->project;
    const TargetDefinition *base = recipes->base->definition;
    if (!project_load_at(project, recipes->project->ini.origin, recipe->commit, err))
        return false;
    for (size_t i = 0; i < project->target_count; i++)
        project->targets[i].model = base ? base->model : NULL;
    /* A change may rename the target, and its own [gate] then gives the new name. */
    bool known = recipes->named || !base || project_target(project, recipes->base->name);
    const char *name = known ? recipes->base->label : project->gate.target;
    if (!target_specs_add_unversioned(&recipe->target, name, project, err))
        return false;
    const TargetSpec *spec = recipe->target.items;
    if (spec->definition &&
        (spec->definition->preset || !version_source_of(spec->definition)->is_repository || !spec->command))
        return FAIL(err, "%s is not built from this repository, so a change cannot be measured on it",
                    spec->name);
    recipe->usable = true;
    return true;
}

bool recipes_read_head(Recipes *recipes, Strings *notes, Error *err) {
    const Project *base = recipes->project;
    const char *path = base->ini.origin;
    if (base->commit && !file_exists(path)) {
        strings_adopt(notes,
                      xprintf("This change removes %s, so both sides used the base's.", path_name(path)));
        return true;
    }
    Recipe *head = xcalloc(1, sizeof *head);
    recipes->head = head;
    if (!read_recipe(recipes, head, err))
        return false;
    if (path && !base->commit)
        strings_adopt(notes, xprintf("The base has no %s, so both sides used this one.", path_name(path)));
    else if (!text_equal(base->ini.text, head->project.ini.text))
        strings_adopt(
            notes,
            xprintf(
                "%s differs from the base's. The base's gave the suite, the model and the thresholds, and "
                "each side was built with its own commands.",
                path_name(path)));
    return true;
}

const Project *recipes_head_project(const Recipes *recipes) {
    return recipes->head ? &recipes->head->project : NULL;
}

const TargetSpec *recipes_head(const Recipes *recipes) {
    return recipes->head ? recipes->head->target.items : recipes->base;
}

/* The keys of the target's section as a JSON object. The values of a repeated key are joined. Parameters that
 * [gate] gives the target appear under the key "target". */
static cJSON *keys_of(const Project *project, const TargetSpec *spec) {
    cJSON *keys = cJSON_CreateObject();
    for (const IniSection *section = project->ini.sections;
         spec->definition && section < project->ini.sections + project->ini.section_count; section++)
        for (size_t i = 0; section->line == spec->definition->line && i < section->entry_count; i++) {
            char *key = xstrdup(section->entries[i].key);
            text_lower(key);
            const char *before = json_text(keys, key);
            char *joined =
                xprintf("%s%s%s", before ? before : "", before ? "; " : "", section->entries[i].value);
            cJSON_DeleteItemFromObjectCaseSensitive(keys, key);
            json_add_text(keys, key, joined);
            free(joined);
            free(key);
        }
    if (spec->params.count || !spec->definition)
        json_add_text(keys, "target", spec->label);
    /* Both sides run the base's model, so a change of that key has no effect. */
    cJSON_DeleteItemFromObjectCaseSensitive(keys, "model");
    return keys;
}

static void add_change(cJSON *changes, const char *key, const char *base, const char *head) {
    cJSON *change = json_push_object(changes);
    char *values[] = {secrets_redact(base), secrets_redact(head)};
    json_add_text(change, "key", key);
    json_add_text(change, "base", values[0]);
    json_add_text(change, "head", values[1]);
    free(values[0]);
    free(values[1]);
}

cJSON *recipes_changed_keys(const Recipes *recipes) {
    cJSON *changes = cJSON_CreateArray();
    if (!recipes->head || !recipes->head->usable)
        return changes;
    cJSON *base = keys_of(recipes->project, recipes->base),
          *head = keys_of(&recipes->head->project, recipes_head(recipes));
    const cJSON *key = NULL;
    cJSON_ArrayForEach(key, head) {
        if (!text_equal(json_text(base, key->string), key->valuestring))
            add_change(changes, key->string, json_text(base, key->string), key->valuestring);
    }
    cJSON_ArrayForEach(key, base) {
        if (!json_get(head, key->string))
            add_change(changes, key->string, key->valuestring, NULL);
    }
    cJSON_Delete(head);
    cJSON_Delete(base);
    return changes;
}

const TargetSpec *recipes_for(Recipes *recipes, const char *version) {
    if (text_equal(version, recipes->head_version) || !recipes->project->commit)
        return recipes_head(recipes);
    if (text_equal(version, recipes->project->commit))
        return recipes->base;
    PinnedVersion pinned = pinned_version_from_text(version);
    const char *commit = pinned.commit;
    Recipe **place = &recipes->others;
    while (*place && !text_equal((*place)->commit, commit))
        place = &(*place)->next;
    if (!*place) {
        *place = xcalloc(1, sizeof **place);
        (*place)->commit = xstrdup(commit);
        read_recipe(recipes, *place, &(Error){0});
    }
    pinned_version_release(&pinned);
    return (*place)->usable ? (*place)->target.items : recipes_head(recipes);
}

static void release_list(Recipe *recipe) {
    for (Recipe *next = NULL; recipe; recipe = next) {
        next = recipe->next;
        target_specs_release(&recipe->target);
        project_release(&recipe->project);
        free(recipe->commit);
        free(recipe);
    }
}

void recipes_release(Recipes *recipes) {
    release_list(recipes->head);
    release_list(recipes->others);
    *recipes = (Recipes){0};
}
