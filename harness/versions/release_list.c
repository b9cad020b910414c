#include "harness/versions/release_list.h"

#include <fnmatch.h>
#include <string.h>

#include "common/os/file.h"
#include "common/os/interrupt.h"
#include "common/util/alloc.h"
#include "common/util/regex.h"
#include "common/util/text.h"
#include "harness/target/placeholders.h"

extern const ReleaseSource GITHUB_RELEASES, CONDA_RELEASES, PYPI_RELEASES, WHEEL_RELEASES, CONTAINER_RELEASES;

static const ReleaseSource *const SOURCES[] = {&GITHUB_RELEASES, &CONDA_RELEASES, &PYPI_RELEASES,
                                               &WHEEL_RELEASES, &CONTAINER_RELEASES};

#ifdef __APPLE__
#define SYSTEM "macos"
#else
#define SYSTEM "linux"
#endif
#ifdef __aarch64__
#define ARCHITECTURE "arm64"
#else
#define ARCHITECTURE "x86_64"
#endif

typedef struct Known {
    ReleaseList list;
    Error *failure; /* NULL if the list was read */
    bool is_default;
    struct Known *next;
} Known;

static Known *known_lists;

/* The drivers' devices are looked for, since loading their libraries would take longer and say no more. */
static const char *machine_backend(void) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    bool hidden = visible && (!*visible || *visible == '-');
    if (text_equal(SYSTEM "-" ARCHITECTURE, "macos-arm64"))
        return "metal";
    if (!hidden && (file_exists("/dev/nvidiactl") || file_exists("/usr/lib/wsl/lib/libcuda.so.1")))
        return "cuda";
    return !hidden && file_exists("/dev/kfd") ? "rocm" : "cpu";
}

static bool choose_build(ReleaseList *list, Error *err) {
    const Strings *builds = &list->keys->builds;
    for (size_t i = 0; !list->build && i < builds->count; i++) {
        size_t length = strcspn(builds->items[i], " ");
        char *pattern = xstrndup(builds->items[i], length);
        if (fnmatch(pattern, list->platform, 0) == 0)
            list->build = builds->items[i] + length + strspn(builds->items[i] + length, " ");
        free(pattern);
    }
    return list->build || !builds->count ||
           FAIL(err, "it has no build for %s; choose another source, or another back end as in backend=cpu",
                list->platform);
}

bool release_list_fits_source(const ReleaseList *list, const char *source) {
    Error ignored;
    ReleaseList other = {.keys = preset_source(list->preset, source, &ignored), .platform = list->platform};
    return other.keys && choose_build(&other, &ignored);
}

static Release *add_release(ReleaseList *list, const char *name) {
    Release *release = PUSH(list->items, list->count);
    release->name = xstrdup(name);
    return release;
}

Release *release_list_add(ReleaseList *list, const char *name) {
    static Regex plain = {.pattern = "^\\d{1,9}(\\.\\d{1,9})*(\\.post\\d{1,9})?\\z"};
    if (list->repository)
        return add_release(list, name);
    if (!name || !regex_search(&plain, name, NULL))
        return NULL;
    for (size_t i = 0; i < list->count; i++)
        if (text_equal(list->items[i].name, name))
            return NULL;
    return add_release(list, name);
}

/* Compares number by number. 0.4.post1 comes after 0.4 and before 0.4.1. */
static int compare_names(const char *a, const char *b) {
    while (*a && *b) {
        if ((*a == 'p') != (*b == 'p'))
            return *a == 'p' ? -1 : 1;
        long first = strtol(a + strspn(a, "post"), NULL, 10),
             second = strtol(b + strspn(b, "post"), NULL, 10);
        if (first != second)
            return first < second ? -1 : 1;
        a += strcspn(a, ".");
        b += strcspn(b, ".");
        a += *a == '.';
        b += *b == '.';
    }
    return (*a != '\0') - (*b != '\0');
}

static int oldest_first(const void *a, const void *b) {
    return compare_names(((const Release *)a)->name, ((const Release *)b)->name);
}

static void forget_releases(ReleaseList *list) {
    for (Release *release = list->items; release < list->items + list->count; release++) {
        free(release->name);
        free(release->file);
        free(release->date);
    }
    list->count = 0;
}

/* A list that cannot be saved is only missed when the source is out of reach. */
static void save(const ReleaseList *list, const char *path) {
    cJSON *root = cJSON_CreateObject(), *releases = cJSON_AddArrayToObject(root, "releases");
    for (const Release *release = list->items; release < list->items + list->count; release++) {
        cJSON *object = json_push_object(releases);
        json_add_text(object, "name", release->name);
        json_add_text(object, "file", release->file);
        json_add_text(object, "date", release->date);
        json_add_size(object, "bytes", release->bytes);
    }
    Buf text = {0};
    json_emit(&text, root);
    Error ignored;
    if (file_make_parent(path, &ignored))
        file_write(path, text.data, &ignored);
    buf_release(&text);
}

static void load(ReleaseList *list, const char *path) {
    Error ignored;
    cJSON *root = json_read_file(path, &ignored);
    const cJSON *object = NULL, *releases = json_get(root, "releases");
    cJSON_ArrayForEach(object, releases) {
        Release *release = release_list_add(list, json_text(object, "name"));
        if (!release)
            continue;
        release->file = xstrdup(json_text(object, "file"));
        release->date = xstrdup(json_text(object, "date"));
        json_size(object, "bytes", &release->bytes, &ignored);
    }
    cJSON_Delete(root);
}

void release_names_remembered(const Preset *preset, const char *source, Strings *names) {
    char *folder = path_in_machine_cache("releases"), *start = xprintf("%s-%s-", preset->name, source);
    Strings files = {0};
    file_list(folder, &files);
    ReleaseList list = {0};
    for (size_t i = 0; i < files.count; i++) {
        char *path = path_join(folder, files.items[i]);
        if (text_after(files.items[i], start))
            load(&list, path);
        free(path);
    }
    for (size_t i = 0; i < list.count; i++)
        strings_add(names, list.items[i].name);
    forget_releases(&list);
    free(list.items);
    strings_release(&files);
    free(start);
    free(folder);
}

static int by_name(const void *a, const void *b) {
    return compare_names(*(char *const *)a, *(char *const *)b);
}

void release_names_sort(Strings *names) {
    if (names->count)
        qsort(names->items, names->count, sizeof *names->items, by_name);
}

static bool read_list(ReleaseList *list, Error *err) {
    if (!choose_build(list, err) || (list->source->check_tools && !list->source->check_tools(err)))
        return false;
    char *name = xprintf("releases/%s-%s-%s.json", list->preset->name, list->source->name, list->platform);
    char *path = path_in_machine_cache(name);
    bool ok = list->source->list(list, err);
    if (ok && list->count && !list->repository) {
        qsort(list->items, list->count, sizeof *list->items, oldest_first);
        save(list, path);
    } else if (!ok && !interrupt_pending()) {
        forget_releases(list);
        load(list, path);
        ok = list->count > 0;
        if (ok)
            strings_adopt(&list->notes, xprintf("Note: using the list of releases that %s gave last time: %s",
                                                list->source->title, err->message));
    }
    free(path);
    free(name);
    return ok && (list->count || FAIL(err, "it has none for %s", list->platform));
}

static Known *know(const TargetDefinition *definition) {
    const char *backend = definition->backend ? definition->backend : machine_backend();
    for (Known *known = known_lists; known; known = known->next)
        if (known->list.preset == definition->preset &&
            text_equal(known->list.keys->name, definition->source) &&
            text_equal(known->list.backend, backend))
            return known;
    Known *known = xcalloc(1, sizeof *known);
    *known = (Known){.next = known_lists};
    known_lists = known;
    Error err;
    ReleaseList *list = &known->list;
    list->preset = definition->preset;
    list->keys = preset_source(definition->preset, definition->source, &err);
    list->backend = backend;
    list->platform = xprintf(SYSTEM "-" ARCHITECTURE "-%s", list->backend);
    text_lower(list->platform);
    size_t index = 0;
    while (index + 1 < COUNT_OF(SOURCES) && !text_same_name(SOURCES[index]->name, definition->source))
        index++;
    list->source = SOURCES[index];
    if (!read_list(list, &err)) {
        known->failure = xcalloc(1, sizeof err);
        *known->failure = err;
    }
    return known;
}

ReleaseList *release_list_of(const TargetDefinition *definition, Error *err) {
    Known *known = know(definition);
    if (!known->failure)
        return &known->list;
    *err = *known->failure;
    error_wrap(err, "cannot list the releases of %s at %s", definition->preset->name,
               known->list.source->title);
    return NULL;
}

const TargetDefinition *default_release_target(const Preset *preset, const char *target_name,
                                               const char *backend, Error *err) {
    Buf passed_over = {0};
    const TargetDefinition *chosen = NULL;
    for (size_t i = 0; !chosen && i < preset->source_count; i++) {
        const TargetDefinition *definition =
            preset_release_target(preset, target_name, preset->sources[i].name, backend, err);
        if (!definition)
            break;
        Known *known = know(definition);
        if (known->failure) {
            buf_printf(&passed_over, "\n  source=%s: %s", definition->source, known->failure->message);
            error_set(err, "no source can list the releases of %s:%s", preset->name, passed_over.data);
            continue;
        }
        if (passed_over.length && !known->is_default)
            strings_adopt(&known->list.notes,
                          xprintf("Note: the releases of %s come from %s, and not from:%s", preset->name,
                                  known->list.source->title, passed_over.data));
        known->is_default = true;
        chosen = definition;
    }
    buf_release(&passed_over);
    return chosen;
}

/* A tag on a release's own branch stands for the commit at which that branch left the main one. */
static char *commit_named(const ReleaseList *list, const char *name) {
    char *tag = release_fill_version(list->preset->releases.tag, name);
    char *commit = git_commit_of(list->repository, tag);
    if (!commit)
        commit = git_commit_of(list->repository, name);
    char *fork = commit ? git_line(list->repository, GIT_WORDS("merge-base", commit, "HEAD")) : NULL;
    free(commit);
    free(tag);
    return fork;
}

static void explain_missing(const ReleaseList *list, const char *name, Error *err) {
    error_set(err, "%s has no %s %.60s for %s", list->source->title, list->preset->name, name,
              list->platform);
    size_t after = 0;
    while (!list->repository && after < list->count && compare_names(list->items[after].name, name) < 0)
        after++;
    if (after && after < list->count)
        error_append(err, "; the nearest are %s and %s", list->items[after - 1].name,
                     list->items[after].name);
    else
        error_append(err, "; it has %.12s to %.12s", list->items[0].name, list->items[list->count - 1].name);
    error_append(err, ". 'tokpace versions %s,source=%s' lists them", list->preset->name, list->source->name);
    const char *lead = ". Other sources:";
    for (size_t i = 0; i < list->preset->source_count; i++)
        if (&list->preset->sources[i] != list->keys) {
            error_append(err, "%s %s", lead, list->preset->sources[i].name);
            lead = ",";
        }
}

const Release *release_list_find(const ReleaseList *list, const char *name, Error *err) {
    char *meant =
        list->repository ? commit_named(list, name) : release_version_in(list->preset->releases.tag, name);
    const Release *found = NULL;
    for (size_t i = 0; !found && i < list->count; i++)
        if (text_equal(list->items[i].name, meant ? meant : name))
            found = &list->items[i];
    if (!found)
        explain_missing(list, meant ? meant : name, err);
    free(meant);
    return found;
}

void release_list_show_notes(ReleaseList *list, const Progress *progress) {
    for (size_t i = 0; i < list->notes.count; i++)
        progress_notice(progress, "%s", list->notes.items[i]);
    strings_release(&list->notes);
}

char *release_list_tag(const ReleaseList *list, const char *name) {
    return list->repository ? xstrdup(name) : release_fill_version(list->preset->releases.tag, name);
}

char *release_repository_url(const Preset *preset) {
    const char *server = text_env("TOKPACE_GITHUB_URL");
    return xprintf("%s/%s", server ? server : "https://github.com", preset->releases.repository);
}

char *release_version_in(const char *pattern, const char *text) {
    const char *place = strstr(pattern, "{version}");
    if (!place)
        return NULL;
    const char *suffix = place + strlen("{version}");
    size_t before = (size_t)(place - pattern), around = before + strlen(suffix);
    if (strlen(text) <= around || strncmp(text, pattern, before) != 0 || !text_ends_with(text, suffix))
        return NULL;
    return xstrndup(text + before, strlen(text) - around);
}

char *release_fill_version(const char *pattern, const char *version) {
    char *value = xprintf("version=%s", version);
    char *filled = placeholders_fill(pattern, &(Strings){&value, 1}, false);
    free(value);
    return filled;
}
