/* The `complete` command, which gives shells their completions. The scripts in completions/ only pass on the
 * typed words, so every shell gets the same answers. */
#include <ctype.h>
#include <stdint.h>
#include <string.h>

#include "common/cli/manual_commands.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

#define FILES_LINE ":files"
/* The names of values that are paths. */
#define PATH_NAMES "FILE|FOLDER|LOG|M|MODEL|OUTPUT|STORE"
/* A branch or a target may have any name. A name is offered only if it has nothing but letters, digits and
 * this punctuation, which no shell interprets. */
#define PLAIN_PUNCTUATION "+,-./:=@_"

typedef struct {
    const Program *program;
    const char *word;   /* the word that is being typed */
    size_t lead_length; /* the length of the "--name=" that it starts with, or 0 */
    Strings offered;
    bool wants_files;
    Buf *out;
} Completion;

static bool is_plain(const char *value) {
    const char *at = value;
    while (isalnum((unsigned char)*at) || (*at && strchr(PLAIN_PUNCTUATION, *at)))
        at++;
    return !*at && *value != ':';
}

static void offer(Completion *completion, const char *value, const char *meaning) {
    if (!text_after(value, completion->word + completion->lead_length) || !is_plain(value) ||
        strings_contain(&completion->offered, value))
        return;
    strings_add(&completion->offered, value);
    buf_printf(completion->out, "%.*s%s%s%s\n", (int)completion->lead_length, completion->word, value,
               meaning ? "\t" : "", meaning ? meaning : "");
}

static void offer_commands(Completion *completion) {
    for (const Command *const *command = completion->program->commands; *command; command++)
        if (!(*command)->unlisted)
            offer(completion, (*command)->name, (*command)->summary);
    if (*completion->word == '-') {
        offer(completion, "--help", "list the commands");
        offer(completion, "--version", "name this build");
    }
}

static void offer_options(Completion *completion, const Command *command) {
    for (const OptionGroup *group = command_options(command); group->table; group++)
        for (const Option *option = group->table; option->name; option++) {
            char *spelling = option_spelling(option);
            offer(completion, spelling, option->help);
            free(spelling);
        }
    offer(completion, "--help", "explain this command");
}

static bool is_among(const char *name, const char *names) {
    Error ignored;
    return text_check_choice("", name, names, &ignored);
}

/* `names` is an option's value name, or a command's operands. If the value name is just NAME, the option's
 * own name chooses the suggestions. */
static void offer_values(Completion *completion, const char *names, const char *option_name) {
    Strings words = {0}, values = {0};
    strings_split(&words, names, "[]|. ");
    for (size_t i = 0; i < words.count; i++) {
        const char *name = option_name && text_equal(words.items[i], "NAME") ? option_name : words.items[i];
        if (islower((unsigned char)*words.items[i])) {
            offer(completion, name, NULL);
            continue;
        }
        if (is_among(name, PATH_NAMES))
            completion->wants_files = true;
        for (const Suggester *each = completion->program->suggesters; each && each->names; each++)
            if (is_among(name, each->names))
                each->add(&values);
    }
    for (size_t i = 0; i < values.count; i++)
        offer(completion, values.items[i], NULL);
    strings_release(&values);
    strings_release(&words);
}

/* The option that `word` names, if it takes a value. */
static const Option *option_with_value(const Command *command, const char *word, size_t length) {
    char *name = xstrndup(word, length);
    const Option *found = NULL;
    for (const OptionGroup *group = command_options(command); group->table && text_after(name, "--"); group++)
        for (const Option *option = group->table; option->name; option++)
            if (option->kind != OPTION_FLAG && text_same_name(option->name, name + 2))
                found = option;
    free(name);
    return found;
}

/* What the words before the last one mean for the last one. */
typedef struct {
    const Command *command; /* NULL while a command's name is expected */
    const Option *option;   /* the option whose value comes next, or NULL */
    size_t operand_count;
    bool past_options; /* "--" was seen */
    bool is_unknown_command;
} ParseState;

static ParseState parse_words(const Program *program, char *const *words, size_t count) {
    ParseState state = {0};
    for (size_t i = 0; i < count && !state.is_unknown_command; i++)
        if (!state.command) {
            state.command = program_command(program, words[i]);
            state.is_unknown_command = !state.command && !text_equal(words[i], "help");
        } else if (state.option) {
            state.option = NULL;
        } else if (state.past_options || *words[i] != '-') {
            state.operand_count++;
        } else if (!text_equal(words[i], "--")) {
            state.option = option_with_value(state.command, words[i], strlen(words[i]));
        } else {
            /* For some commands, another of this program's commands follows "--". */
            bool nests = state.command->operands && text_after(state.command->operands, "-- COMMAND");
            state.past_options = !nests;
            state.command = nests ? NULL : state.command;
        }
    return state;
}

static void complete_arguments(Completion *completion, ParseState state) {
    const char *word = completion->word, *equals = strchr(word, '=');
    bool dashed = *word == '-' && !state.past_options;
    if (!state.option && dashed && equals) {
        state.option = option_with_value(state.command, word, (size_t)(equals - word));
        completion->lead_length = (size_t)(equals + 1 - word);
        if (!state.option)
            return;
    }
    if (state.option) {
        offer_values(completion, state.option->value_name, state.option->name);
    } else if (dashed || state.operand_count >= state.command->max_operands) {
        offer_options(completion, state.command);
    } else {
        offer_values(completion, state.command->operands, NULL);
        /* Many operands can also be a file. */
        if (*word && !completion->offered.count)
            completion->wants_files = true;
    }
}

static int run(Call *call) {
    size_t last = call->operands.count - 1;
    Completion completion = {call->program, call->operands.items[last], .out = &call->output};
    ParseState state = parse_words(call->program, call->operands.items, last);
    if (state.command)
        complete_arguments(&completion, state);
    else if (!state.is_unknown_command)
        offer_commands(&completion);
    if (completion.wants_files)
        buf_puts(&call->output, FILES_LINE "\n");
    strings_release(&completion.offered);
    return STATUS_OK;
}

const Command COMPLETE_COMMAND = {
    .name = "complete",
    .summary = "list what a shell can offer",
    .operands = "-- WORD...",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .description =
        "Lists what the last of the words after the program's name can become. Each line is a word, "
        "perhaps with a tab and its meaning. The line '" FILES_LINE "' asks for file names too.",
    .example = "  tokpace complete -- run --format j",
    .run = run,
    .unlisted = true,
};
