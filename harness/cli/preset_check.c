#include "harness/cli/preset_check.h"

#include <stdlib.h>

#include "common/os/child.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

/* The module is only looked for, since importing an engine can take a minute. */
#define FIND_MODULE                                                                                          \
    "python3 -c 'import importlib.util, sys; "                                                               \
    "print(importlib.util.find_spec(sys.argv[1]).submodule_search_locations[0])'"

/* The path that `finder` prints for `name`, for the caller to free; or NULL. */
static char *find(const char *finder, const char *name) {
    Buf command = {0}, output = {0};
    buf_printf(&command, "exec 2>/dev/null; %s", finder);
    shell_add_word(&command, name);
    bool found = child_capture(command.data, NULL, &output) && output.length;
    char *path = found ? xstrdup(text_trim(output.data)) : NULL;
    buf_release(&output);
    buf_release(&command);
    return path;
}

static void describe_source_tree(const Preset *preset, Buf *text) {
    Strings tools = {0}, missing = {0};
    strings_split(&tools, preset->build_tools ? preset->build_tools : "", " ");
    for (size_t i = 0; i < tools.count; i++) {
        char *path = find("command -v", tools.items[i]);
        if (!path)
            strings_add(&missing, tools.items[i]);
        free(path);
    }
    char *list = strings_join(&missing, ", ");
    if (missing.count)
        buf_printf(
            text,
            "'tokpace run' will measure %s, built from this source tree, once these are on the PATH: %s.\n",
            preset->name, list);
    else
        buf_printf(text, "'tokpace run' now measures %s, built from this source tree.\n", preset->name);
    free(list);
    strings_release(&missing);
    strings_release(&tools);
}

static void describe_installed(const Preset *preset, Buf *text) {
    const char *module = preset->needs_module;
    char *path = module ? find(FIND_MODULE, module) : find("command -v", preset->needs_program);
    if (path)
        buf_printf(text, "'tokpace run' now measures %s, as it is installed at %s.\n", preset->name, path);
    else
        buf_printf(text,
                   module ? "But %s is not installed: python3 has no module %s.\n%s\n"
                          : "But %s is not installed: %s is not on the PATH.\n%s\n",
                   preset->name, module ? module : preset->needs_program, preset->install_hint);
    free(path);
}

void preset_check_describe(const Preset *preset, Buf *text) {
    if (preset == preset_of_tree())
        describe_source_tree(preset, text);
    else
        describe_installed(preset, text);
}
