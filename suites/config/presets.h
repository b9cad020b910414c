/* What tokpace knows about each engine. A preset is one file, suites/presets/NAME.ini, which is compiled in.
 * suites/presets/unknown.ini explains every key.
 *
 * The files are parsed at the first call of any function here, and the presets last until the program ends.
 */
#pragma once

#include "common/options/ini.h"

/* The [server] section: how a server is recognised, and how it differs from OpenAI's API. Any text may be
 * NULL. */
typedef struct {
    const char *name, *owned_by;
    const char *info_route, *signature, *settings; /* the last two are JSON paths in that route's answer */
    const char *version_route, *version;
    bool ollama_api;
    bool completions;           /* /v1/completions is preferred to the chat route */
    bool min_tokens;            /* requests need "min_tokens" to keep the server from ending early */
    bool max_completion_tokens; /* the chat route needs that name for "max_tokens" */
    bool caches_silently;       /* a prefix cache is on by default, and its hits are not reported */
    const char *tokenizer, *tokenizer_key; /* the route, and the member of the request that holds the text */
    const char *penalty_key;
    const char *worker_died; /* a pattern for the log's line that says so */
    /* JSON to merge into every request, a sampled one, one that must miss the cache, and a streamed one. */
    const char *always, *sampled, *uncached, *streamed;
    /* The same for a request with a schema or tools, and for one that asks how its drafts fared. */
    const char *constrained, *drafts;
} Dialect;

/* How to change one setting of an engine. Either member may be NULL. */
typedef struct {
    const char *flag; /* of its start command */
    const char *body; /* JSON to merge into each request, with "{n}" for the value */
} SettingControl;

/* The [releases] section: what all the sources of an engine's releases share. Any text may be NULL. */
typedef struct {
    const char *programs;         /* the names of its programs, between spaces */
    const char *repository, *tag; /* OWNER/NAME on GitHub, and a release's tag with "{version}" */
    const char *dependency, *pin; /* the values of --dependency and --pin */
    const char *finest;           /* the source that has the most builds */
} ReleaseKeys;

/* One [releases SOURCE] section. Any text but the name may be NULL. */
typedef struct {
    const char *name;
    const char *package, *with;
    Strings builds; /* each is "SYSTEM-ARCHITECTURE-BACKEND VALUE", with a shell pattern as its first word */
    const char *entrypoint, *variables;
    const char *driver;
    const char *first;
} ReleaseSourceKeys;

typedef struct Preset {
    char *name; /* the file's name, without ".ini" */
    Ini ini;    /* owns the texts below */

    /* [engine] */
    const char *names;
    bool offloads_by_default, flags_need_server;
    SettingControl threads, gpu_layers;

    Dialect dialect;
    const IniSection *remedies; /* may be NULL */

    ReleaseKeys releases;
    ReleaseSourceKeys *sources; /* in the order in which they are tried */
    size_t source_count;

    /* [init] */
    const char *source_file, *built_program, *installed_program;
    const char *needs_program, *needs_module, *install_hint, *build_tools;
    size_t first_target_line; /* 0 if the preset has no [target] */
} Preset;

typedef struct {
    const Preset *items; /* in order of file name, without the unknown engine */
    size_t count;
} Presets;

Presets presets_all(void);
/* Fails with the first mistake in a compiled-in file, if there is one. */
bool presets_check(Error *err);
/* Parses the text of one file. Release `preset` afterwards, even on failure. */
bool preset_parse(Preset *preset, const char *path, const char *text, Error *err);
void preset_release(Preset *preset);

/* The preset for an engine that is not recognised. */
const Preset *preset_unknown(void);
/* The preset for an engine that reports this name, which may be NULL. The result is never NULL. */
const Preset *preset_of_engine(const char *reported_name);
bool preset_is(const Preset *preset, const char *name);
/* The preset's text for a key of [remedies], or else the unknown engine's, with `number` in place of each
 * "{n}". The caller frees the result. */
char *preset_remedy(const Preset *preset, const char *key, double number);
/* A copy of `text` with `number` in place of each "{n}", for the caller to free. */
char *preset_fill_number(const char *text, double number);

/* The rest is for `tokpace init`, and sees only the presets that have a [target]. */

void preset_names(Strings *names);
/* Letter case and punctuation are ignored, so "llamacpp" finds llama.cpp. */
const Preset *preset_named(const char *name, Error *err);
/* The preset whose source tree is the current folder, or NULL. */
const Preset *preset_of_tree(void);
/* Appends the preset's [target] sections. They build the engine if the current folder is its source tree.
 * Their `model` key is left out if the project `has_model`. */
void preset_write(const Preset *preset, bool has_model, Buf *text);
