#include "results/record/profile.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"

const char *profile_phase_name(ProfilePhase phase) {
    static const char *const NAMES[PROFILED_PHASES] = {"prompt", "generation", "mixed"};
    return NAMES[phase];
}

void profile_init(Profile *profile, const char *case_name, ProfilePhase phase) {
    *profile = (Profile){.case_name = xstrdup(case_name), .phase = phase};
}

static size_t number_of(Profile *profile, Frame frame) {
    size_t count = profile->names.texts.count, number = string_table_add(&profile->names, frame.name);
    if (number == count)
        *PUSH(profile->kinds, count) = frame.kind;
    return number;
}

void profile_add(Profile *profile, size_t side, const Frame *frames, size_t depth, double ms) {
    Buf key = {0};
    for (size_t i = 0; i < depth; i++) {
        buf_puts(&key, i ? ";" : "");
        buf_puts(&key, frames[i].name);
    }
    size_t number = string_table_add(&profile->keys, buf_text(&key));
    buf_release(&key);
    if (number == profile->stack_count) {
        ProfileStack *stack = PUSH(profile->stacks, profile->stack_count);
        stack->frames = xcalloc(depth, sizeof *stack->frames);
        stack->depth = depth;
        for (size_t i = 0; i < depth; i++)
            stack->frames[i] = number_of(profile, frames[i]);
    }
    profile->stacks[number].ms[side][profile->blocks] += ms;
}

void profile_add_tokens(Profile *profile, size_t side, double tokens, double requests) {
    profile->tokens[side][profile->blocks] += tokens;
    profile->requests[side][profile->blocks] += requests;
}

void profile_end_block(Profile *profile) {
    if (profile->tokens[0][profile->blocks] > 0 && profile->tokens[1][profile->blocks] > 0)
        profile->blocks++;
    else
        profile_drop_block(profile);
}

void profile_drop_block(Profile *profile) {
    for (size_t side = 0; side < 2; side++) {
        profile->tokens[side][profile->blocks] = profile->requests[side][profile->blocks] = 0;
        for (size_t i = 0; i < profile->stack_count; i++)
            profile->stacks[i].ms[side][profile->blocks] = 0;
    }
}

double profile_stack_ms(const Profile *profile, const ProfileStack *stack, size_t side) {
    double sum = 0;
    for (size_t block = 0; block < profile->blocks; block++)
        sum += stack->ms[side][block] / profile->tokens[side][block];
    return profile->blocks ? sum / (double)profile->blocks : 0;
}

void profile_fold(const Profile *profile, Buf *out) {
    for (size_t i = 0; i < profile->stack_count; i++) {
        double ns[2];
        for (size_t side = 0; side < 2; side++)
            ns[side] = fmax(round(1e6 * profile_stack_ms(profile, &profile->stacks[i], side)), 0);
        if (ns[0] + ns[1] > 0)
            buf_printf(out, "%s %.0f %.0f\n", profile->keys.texts.items[i], fabs(ns[0]), fabs(ns[1]));
    }
}

void profile_release(Profile *profile) {
    for (size_t i = 0; i < profile->stack_count; i++)
        free(profile->stacks[i].frames);
    free(profile->stacks);
    free(profile->kinds);
    free(profile->case_name);
    string_table_release(&profile->keys);
    string_table_release(&profile->names);
    *profile = (Profile){0};
}

static bool cut_last_number(char *line, double *value) {
    char *space = strrchr(line, ' ');
    if (!space)
        return false;
    *space = '\0';
    return text_to_real(space + 1, value) && *value >= 0 && *value < 1e18;
}

bool folded_stack_next(char **text, FoldedStack *stack) {
    while (*text) {
        char *line = stack->frames = strsep(text, "\n");
        if (cut_last_number(line, &stack->ns[1]) && cut_last_number(line, &stack->ns[0]) && *line)
            return true;
    }
    return false;
}
