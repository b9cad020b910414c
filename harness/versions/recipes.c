#include "harness/versions/recipes.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/text.h"

struct Recipe {
    char *commit; /* NULL for the work tree */
    Project project;
    TargetSpecs target;
    bool sound;
    Recipe *next;
};

/* A change may rename the target. */
static bool read_recipe(const Recipes *recipes, Recipe *recipe, Error *err) {
    Project *project = &recipe->project;
    const TargetDefinition *base = recipes->base->definition;
    if (!project_load_at(project, recipes->project->ini.origin, recipe->commit, err))
        return false;
    for (size_t i = 0; i < project->target_count; i++)
        project->targets[i].model = base ? base->model : NULL;
    bool known = recipes->named || !base || project_target(project, recipes->base->name);
    const char *name = known ? recipes->base->label : project->gate.target;
    if (!target_specs_add_unversioned(&recipe->target, name, project, err))
        return false;
    const TargetSpec *spec = recipe->target.items;
    return recipe->sound =
               !(spec->definition && (spec->definition->fetch || !spec->command)) ||
               FAIL(err, "%s is not built from this repository, so a change cannot be measured on it",
                    spec->name);
}

bool recipes_read_head(Recipes *recipes, Strings *notes, Error *err) {
    const Project *base = recipes->project;
    const char *path = base->ini.origin;
    if (base->commit && !file_exists(path)) {
        strings_adopt(notes,
                      xprintf("This change removes %s, so both sides used the base's.", path_name(path)));
        return true;
    }
    Recipe *head = recipes->head = xcalloc(1, sizeof *head);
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

const TargetSpec *recipes_for(Recipes *recipes, const char *version) {
    if (text_equal(version, recipes->head_version) || !recipes->project->commit)
        return recipes_head(recipes);
    if (text_equal(version, recipes->project->commit))
        return recipes->base;
    char *commit = xstrndup(version, strcspn(version, "\n"));
    Recipe **place = &recipes->others;
    while (*place && !text_equal((*place)->commit, commit))
        place = &(*place)->next;
    if (!*place) {
        *place = xcalloc(1, sizeof **place);
        (*place)->commit = xstrdup(commit);
        read_recipe(recipes, *place, &(Error){0});
    }
    free(commit);
    return (*place)->sound ? (*place)->target.items : recipes_head(recipes);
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
