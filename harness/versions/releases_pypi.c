/* PyPI's packages, through the user's own pip, so that its index and its settings apply. A preset's `build`
 * is a variable for the installation, such as CMAKE_ARGS=-DGGML_CUDA=on, or empty. */
#include "harness/versions/releases_pypi.h"

#include <string.h>

#include "common/util/alloc.h"
#include "common/util/regex.h"
#include "harness/versions/release_list.h"
#include "harness/versions/script.h"

bool pip_check_tools(Error *err) {
    return release_check_tool("python3", "it is needed with pip and venv", err);
}

/* pip leaves out the versions that cannot be installed with this Python on this system. */
static bool list(ReleaseList *releases, Error *err) {
    static Regex available = {.pattern = "(?m)^Available versions: (.*)$"};
    const char *package = releases->keys->package;
    char *name = xstrndup(package, strcspn(package, "["));
    Buf command = {0}, output = {0};
    buf_puts(&command, "python3 -m pip index versions --disable-pip-version-check --retries 1");
    shell_add_word(&command, name);
    RegexMatch match;
    bool ok = release_run_tool(command.data, &output, err) &&
              (regex_search(&available, buf_text(&output), &match) || FAIL(err, "pip named no versions"));
    char *line = ok ? regex_group_copy(&match, 1) : NULL;
    Strings names = {0};
    strings_split(&names, line ? line : "", ", \r");
    for (size_t i = 0; i < names.count; i++)
        release_list_add(releases, names.items[i]);
    strings_release(&names);
    free(line);
    buf_release(&output);
    buf_release(&command);
    free(name);
    return ok;
}

/* pip would reuse a wheel that it once compiled with another variable, so each variable has its own cache. */
static bool install_with(Build *build, const char *package, const char *extras, const char *variable,
                         Error *err) {
    Buf script = {0};
    if (*variable) {
        buf_puts(&script, "export");
        shell_add_word(&script, variable);
        buf_putc(&script, '\n');
    }
    script_set(&script, "package", package);
    script_set(&script, "extras", extras);
    script_add_file(&script, "install_pip");
    char *installer = xprintf("pip's cache %s", variable);
    bool ok = release_run_installer(build, &script, installer, err);
    free(installer);
    return ok;
}

bool pip_install(Build *build, const char *package, const char *extras, Error *err) {
    return install_with(build, package, extras, "", err);
}

static bool install(const ReleaseList *releases, const Release *release, Build *build, Error *err) {
    char *package = xprintf("%s==%s", releases->keys->package, release->name);
    progress_notice(build->builder->config.progress,
                    "Downloading %s from PyPI, with the packages that it needs", package);
    bool ok = install_with(build, package, releases->keys->with, releases->build ? releases->build : "", err);
    free(package);
    return ok;
}

const ReleaseSource PYPI_RELEASES = {"pypi", "PyPI", pip_check_tools, list, install};
