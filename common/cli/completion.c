/* Completion. The scripts in completions/ only pass on the words, so every shell gets the same answers. */
#include <ctype.h>
#include <stdint.h>
#include <string.h>

#include "common/cli/manual_commands.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

#define FILES_MARK ":files"
/* The names of values that are paths. */
#define PATH_NAMES "FILE|FOLDER|LOG|M|MODEL|OUTPUT|STORE"
/* A branch or a target may be named anything. Only what no shell would interpret is offered. */
#define PLAIN_MARKS "+,-./:=@_"

typedef struct {
    const Program *program;
    const char *word;   /* that is being typed */
    size_t lead_length; /* of the "--name=" before its value */
    Strings offered;
    bool wants_files;
    Buf *out;
} Completion;

static bool is_plain(const char *value) {
    const char *at = value;
    while (isalnum((unsigned char)*at) || (*at && strchr(PLAIN_MARKS, *at)))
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

/* `names` is an option's value name, or a command's operands. A plain NAME is known by its option. */
static void offer_values(Completion *completion, const char *names, const char *option_name) {
    Strings words = {0}, values = {0};
    strings_split(&words, names, "[]|. ");
    for (size_t i = 0; i < words.count; i++) {
        const char *name = option_name && text_equal(words.items[i], "NAME") ? option_name : words.items[i];
        if (islower((unsigned char)*words.items[i])) {
            offer(completion, name, NULL);
            continue;
        }
        completion->wants_files |= is_among(name, PATH_NAMES);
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

/* Where the words before the last have led. */
typedef struct {
    const Command *command; /* NULL while one is expected */
    const Option *option;   /* whose value comes next */
    size_t operand_count;
    bool past_options, lost;
} Place;

static Place find_place(const Program *program, char *const *words, size_t count) {
    Place place = {0};
    for (size_t i = 0; i < count && !place.lost; i++)
        if (!place.command) {
            place.command = program_command(program, words[i]);
            place.lost = !place.command && !text_equal(words[i], "help");
        } else if (place.option) {
            place.option = NULL;
        } else if (place.past_options || *words[i] != '-') {
            place.operand_count++;
        } else if (!text_equal(words[i], "--")) {
            place.option = option_with_value(place.command, words[i], strlen(words[i]));
        } else {
            bool nests = place.command->operands && text_after(place.command->operands, "-- COMMAND");
            place.past_options = !nests;
            place.command = nests ? NULL : place.command;
        }
    return place;
}

static void complete_arguments(Completion *completion, Place place) {
    const char *word = completion->word, *equals = strchr(word, '=');
    bool dashed = *word == '-' && !place.past_options;
    if (!place.option && dashed && equals) {
        place.option = option_with_value(place.command, word, (size_t)(equals - word));
        completion->lead_length = (size_t)(equals + 1 - word);
        if (!place.option)
            return;
    }
    if (place.option) {
        offer_values(completion, place.option->value_name, place.option->name);
    } else if (dashed || place.operand_count >= place.command->max_operands) {
        offer_options(completion, place.command);
    } else {
        offer_values(completion, place.command->operands, NULL);
        /* Many operands can also be a file. */
        completion->wants_files |= *word && !completion->offered.count;
    }
}

static int run(Call *call) {
    size_t last = call->operands.count - 1;
    Completion completion = {call->program, call->operands.items[last], .out = &call->output};
    Place place = find_place(call->program, call->operands.items, last);
    if (place.command)
        complete_arguments(&completion, place);
    else if (!place.lost)
        offer_commands(&completion);
    if (completion.wants_files)
        buf_puts(&call->output, FILES_MARK "\n");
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
        "perhaps with a tab and its meaning. The line '" FILES_MARK "' asks for file names too.",
    .example = "  tokpace complete -- run --format j",
    .run = run,
    .unlisted = true,
};
