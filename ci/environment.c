/* What reading a CI job's environment takes on every forge. Each forge's file has the rest. */
#include "ci/environment.h"

#include <string.h>

#include "ci/forge.h"
#include "common/git/git.h"
#include "common/util/alloc.h"
#include "common/util/secrets.h"
#include "common/util/text.h"

const char *ci_keep(Ci *ci, char *text) {
    if (text)
        strings_adopt(&ci->texts, text);
    return text;
}

const char *ci_variable(Ci *ci, const char *name) {
    return ci_keep(ci, xstrdup(text_env(name)));
}

/* An id of all zeros is no commit. Forges give it as the previous commit of a new branch. */
const char *ci_commit(const char *text) {
    return git_is_commit_id(text) && text[strspn(text, "0")] ? text : NULL;
}

void ci_add_label(Ci *ci, const cJSON *label) {
    const char *name = json_text(label, "name"), *note = json_text(label, "description");
    strings_add(&ci->labels, name ? name : "");
    strings_add(&ci->label_notes, note ? note : "");
}

const ForgeKind *ci_forge(void) {
    /* Gitea comes first, since its jobs have GitHub's variable too. */
    static const ForgeKind *const FORGES[] = {&GITEA, &GITHUB, &GITLAB};
    for (size_t i = 0; i < COUNT_OF(FORGES); i++)
        for (size_t j = 0; j < COUNT_OF(FORGES[i]->variables); j++)
            if (FORGES[i]->variables[j] && text_env(FORGES[i]->variables[j]))
                return FORGES[i];
    return NULL;
}

void ci_read(Ci *ci) {
    *ci = (Ci){.forge = ci_forge()};
    if (!ci->forge)
        return;
    ci->token =
        ci_variable(ci, text_env(FORGE_TOKEN_VARIABLE) ? FORGE_TOKEN_VARIABLE : ci->forge->token_variable);
    ci->forge->read(ci);
}

void ci_withdraw_tokens(void) {
    static const char *const TOKENS[] = {FORGE_TOKEN_VARIABLE,
                                         "GITHUB_TOKEN",
                                         "GH_TOKEN",
                                         "GH_ENTERPRISE_TOKEN",
                                         "GITHUB_ENTERPRISE_TOKEN",
                                         "ACTIONS_RUNTIME_TOKEN",
                                         "ACTIONS_ID_TOKEN_REQUEST_TOKEN",
                                         "GITEA_TOKEN",
                                         "FORGEJO_TOKEN",
                                         "GITLAB_TOKEN",
                                         "CI_JOB_TOKEN",
                                         "CI_JOB_JWT",
                                         "CI_JOB_JWT_V2",
                                         "CI_REGISTRY_PASSWORD",
                                         "CI_DEPLOY_PASSWORD",
                                         "CI_DEPENDENCY_PROXY_PASSWORD"};
    static const char *const PREFIXES[] = {"GITHUB", "GITEA", "FORGEJO"};
    static const char *const FILES[] = {"STEP_SUMMARY", "OUTPUT", "ENV", "PATH", "STATE"};
    for (size_t i = 0; i < COUNT_OF(TOKENS); i++)
        secrets_withdraw(TOKENS[i], true);
    for (size_t i = 0; i < COUNT_OF(PREFIXES); i++)
        for (size_t j = 0; j < COUNT_OF(FILES); j++) {
            char *name = xprintf("%s_%s", PREFIXES[i], FILES[j]);
            secrets_withdraw(name, false);
            free(name);
        }
}

const char *ci_run_identity(void) {
    static const char *const NAMES[] = {"SLURM_ARRAY_JOB_ID", "GITHUB_RUN_ID", "CI_PIPELINE_ID"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (text_env(NAMES[i]))
            return text_env(NAMES[i]);
    return "";
}

void ci_release(Ci *ci) {
    cJSON_Delete(ci->event);
    strings_release(&ci->labels);
    strings_release(&ci->label_notes);
    strings_release(&ci->texts);
    *ci = (Ci){0};
}
