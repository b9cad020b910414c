#include "common/git/commit_reader.h"

#include <limits.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "common/os/clock.h"
#include "common/util/alloc.h"
#include "common/util/regex.h"
#include "common/util/text.h"

static void start(CommitReader *reader) {
    /* Without the variable, a partial clone would try to fetch each commit that it lacks. */
    char *command = xprintf("%sGIT_NO_LAZY_FETCH=1 exec git cat-file --batch", GIT_ISOLATION);
    Error ignored;
    if (!child_start(&reader->git, &(ChildSpec){command, reader->folder, .log_fd = -1, .piped = true},
                     &ignored))
        reader->git = (Child){0};
    reader->has_started = true;
    free(command);
}

/* Adds what git writes next. Returns false if git has ended. */
static bool read_more(const Child *git, Buf *reply) {
    char piece[4096];
    if (poll(&(struct pollfd){git->output_fd, POLLIN, 0}, 1, -1) <= 0)
        return false;
    ssize_t size = read(git->output_fd, piece, sizeof piece);
    if (size > 0)
        buf_add(reply, piece, (size_t)size);
    return size > 0;
}

/* git answers "NAME missing", or else "ID commit SIZE" and then the commit, each with a line end. */
static bool read_reply(const Child *git, Buf *reply, bool *is_commit) {
    static Regex heading = {.pattern = "^[0-9a-f]++ commit (\\d++)\n"};
    while (!strchr(buf_text(reply), '\n'))
        if (!read_more(git, reply))
            return false;
    RegexMatch match;
    *is_commit = regex_search(&heading, reply->data, &match);
    size_t size = *is_commit ? match.end + strtoul(match.groups[1].start, NULL, 10) + 1 : 0;
    while (reply->length < size)
        if (!read_more(git, reply))
            return false;
    return true;
}

/* A commit's first line names its tree, and the next lines name its parents. */
static Revision revision_of(const char *reply) {
    Strings parents = {0};
    const char *tree = strchr(reply, '\n') + 1, *line_end = tree + strcspn(tree, "\n");
    for (const char *id; (id = text_after(line_end, "\nparent "));) {
        line_end = id + strcspn(id, "\n");
        strings_adopt(&parents, xstrndup(id, (size_t)(line_end - id)));
    }
    Revision revision = {.commit = xstrndup(reply, strcspn(reply, " ")),
                         .parents = strings_join(&parents, " ")};
    strings_release(&parents);
    return revision;
}

Revision commit_reader_find(CommitReader *reader, const char *name) {
    if (!reader->has_started)
        start(reader);
    char *question = xprintf("%s^{commit}\n", name);
    size_t length = strlen(question);
    Buf reply = {0};
    bool is_commit = false;
    Revision revision = {0};
    /* The pipe is empty, so a question of up to PIPE_BUF bytes is written whole. */
    if (reader->git.pid > 0 && length <= PIPE_BUF && !strpbrk(name, "\r\n")) {
        if (write(reader->git.input_fd, question, length) < 0 ||
            !read_reply(&reader->git, &reply, &is_commit))
            child_stop(&reader->git, NS_PER_S);
        else if (is_commit)
            revision = revision_of(buf_text(&reply));
    }
    buf_release(&reply);
    free(question);
    return revision;
}

void commit_reader_release(CommitReader *reader) {
    child_stop(&reader->git, NS_PER_S);
    *reader = (CommitReader){0};
}
