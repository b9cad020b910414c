#include "results/import/pieces.h"

#include <string.h>
#include <sys/stat.h>

#include "common/formats/text_file.h"
#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/regex.h"
#include "common/util/text.h"
#include "results/store/llama_bench_database.h"
#include "results/text/paste.h"

/* A piece ends at the first cut after its usual size. A file that is too large to be one piece is refused as
 * soon as a part of it has no cut. */
enum { USUAL_PIECE = 512 << 10, LONGEST_PIECE_OF_LARGE_FILE = 64 << 20, SIGNATURE_BYTES = 16 };

typedef struct {
    const char *name;
    TakePiece *take;
    void *context;
    size_t longest_piece;

    Buf bytes;             /* read, and not yet part of a piece from `start` on */
    size_t start, scanned; /* offsets in `bytes` */
    size_t line_start, object_start;
    size_t depth; /* of JSON objects */
    bool is_in_string, is_escaped, line_has_object;

    Buf csv_header;   /* the last one that was seen */
    Buf piece_header; /* the one that was in force at `start` */
    size_t csv_separators;
    bool has_table, is_after_build, are_builds_above;
} Splitter;

static bool give_piece(Splitter *splitter, size_t end, Error *err) {
    Buf piece = splitter->piece_header;
    buf_add(&piece, splitter->bytes.data + splitter->start, end - splitter->start);
    splitter->start = end;
    splitter->piece_header = (Buf){0};
    buf_puts(&splitter->piece_header, buf_text(&splitter->csv_header));
    bool ok = splitter->take(splitter->context, &piece, err);
    buf_release(&piece);
    return ok;
}

static bool is_long_enough(const Splitter *splitter, size_t end) {
    return end - splitter->start >= USUAL_PIECE;
}

static bool has(Regex *regex, const char *text, size_t length) {
    return regex_find(regex, text, length, 0, NULL);
}

/* The count of the commonest separator of cells. */
static size_t count_separators(const char *line, size_t length) {
    size_t commas = 0, semicolons = 0, tabs = 0;
    for (size_t i = 0; i < length; i++) {
        commas += line[i] == ',';
        semicolons += line[i] == ';';
        tabs += line[i] == '\t';
    }
    return MAX(commas, MAX(semicolons, tabs));
}

/* Returns whether the line is the header of a Markdown table, and needs nothing from before it. */
static bool follow_tables(Splitter *splitter, const char *line, size_t length) {
    static Regex header = {.pattern = "\\| *+test *+\\| *+t/s"};
    if (memmem(line, length, "build:", strlen("build:"))) {
        splitter->is_after_build = text_after(line, "build:") != NULL;
        splitter->are_builds_above |= !splitter->has_table;
    }
    if (*line != '|')
        return false;
    bool follows_build = splitter->is_after_build && !splitter->are_builds_above;
    splitter->has_table = true;
    splitter->is_after_build = false;
    return follows_build && has(&header, line, length);
}

/* Takes a line that is outside any JSON object. */
static bool take_line(Splitter *splitter, size_t end, Error *err) {
    static Regex csv_header = {.pattern = "(?i)n[_ ]prompt[\"',;\t].{0,4096}avg[_ ]ts|"
                                          "avg[_ ]ts[\"',;\t].{0,4096}n[_ ]prompt"};
    static Regex statement = {.pattern = "^INSERT INTO .*'\\);[\r\n]"};
    const char *line = splitter->bytes.data + splitter->line_start;
    size_t length = end - splitter->line_start;
    if (follow_tables(splitter, line, length))
        return !is_long_enough(splitter, splitter->line_start) ||
               give_piece(splitter, splitter->line_start, err);
    if (!memmem(line, length, "INSERT INTO", strlen("INSERT INTO")) && has(&csv_header, line, length)) {
        buf_clear(&splitter->csv_header);
        buf_add(&splitter->csv_header, line, length);
        splitter->csv_separators = count_separators(line, length);
        return true;
    }
    if (!is_long_enough(splitter, end))
        return true;
    bool is_row = splitter->csv_header.length && count_separators(line, length) >= splitter->csv_separators;
    return !(is_row || has(&statement, line, length)) || give_piece(splitter, end, err);
}

/* Takes an outermost JSON object. */
static bool take_object(Splitter *splitter, size_t end, Error *err) {
    static Regex result = {.pattern = "\"(?:avg_ts|speed_tg|output_throughput|eval_count)\"\\s*+:"};
    return !is_long_enough(splitter, end) ||
           !has(&result, splitter->bytes.data + splitter->object_start, end - splitter->object_start) ||
           give_piece(splitter, end, err);
}

static bool end_line(Splitter *splitter, size_t end, Error *err) {
    bool ok = splitter->depth || splitter->line_has_object || take_line(splitter, end, err);
    /* A JSON string never holds a line end, so a lone quote in prose does no harm. */
    splitter->is_in_string = splitter->is_escaped = false;
    splitter->line_has_object = splitter->depth > 0;
    splitter->line_start = end;
    return ok;
}

static bool take_byte(Splitter *splitter, size_t at, Error *err) {
    char byte = splitter->bytes.data[at];
    if (byte == '\n' || byte == '\r')
        return end_line(splitter, at + 1, err);
    if (splitter->is_in_string) {
        splitter->is_in_string = splitter->is_escaped || byte != '"';
        splitter->is_escaped = !splitter->is_escaped && byte == '\\';
    } else if (byte == '"') {
        splitter->is_in_string = true;
    } else if (byte == '{' && !splitter->depth++) {
        splitter->object_start = at;
        splitter->line_has_object = true;
    } else if (byte == '}' && splitter->depth && !--splitter->depth) {
        return take_object(splitter, at + 1, err);
    }
    return true;
}

/* Gives the pieces that are complete, and forgets their bytes. */
static bool scan(Splitter *splitter, Error *err) {
    for (; splitter->scanned < splitter->bytes.length; splitter->scanned++)
        if (!take_byte(splitter, splitter->scanned, err))
            return false;
    size_t given = splitter->start;
    if (given)
        buf_drop(&splitter->bytes, given);
    splitter->start = 0;
    splitter->scanned -= given;
    splitter->line_start -= MIN(splitter->line_start, given);
    splitter->object_start -= MIN(splitter->object_start, given);
    return true;
}

/* Whether the input must be read to its end first, as UTF-16, an archive and a database must. */
static bool is_held(const Splitter *splitter) {
    static Regex not_utf8 = {.pattern = "^(?:\\xFF\\xFE|\\xFE\\xFF|PK\\x03|\\x1F\\x8B)"};
    const Buf *bytes = &splitter->bytes;
    return !splitter->scanned && !splitter->piece_header.data &&
           (bytes->length < SIGNATURE_BYTES || has(&not_utf8, buf_text(bytes), SIGNATURE_BYTES) ||
            llama_bench_database_starts(buf_text(bytes)));
}

static bool take_bytes(void *context, const void *bytes, size_t size, Error *err) {
    Splitter *splitter = context;
    if (splitter->bytes.length + size > splitter->longest_piece)
        return file_check_size(splitter->name, UINT64_MAX, LARGEST_PASTE, err);
    buf_add(&splitter->bytes, bytes, size);
    return is_held(splitter) || scan(splitter, err);
}

static bool finish(Splitter *splitter, Error *err) {
    Buf *bytes = &splitter->bytes;
    if (is_held(splitter) && !llama_bench_database_starts(buf_text(bytes)) &&
        !(file_convert_to_utf8(splitter->name, bytes, err) && scan(splitter, err)))
        return false;
    if (!bytes->length)
        return true;
    /* A text that was never cut may be large, so it is not copied. */
    if (!splitter->piece_header.length)
        return splitter->take(splitter->context, bytes, err);
    return give_piece(splitter, bytes->length, err);
}

bool pieces_read(const char *path, TakePiece *take, void *context, Error *err) {
    struct stat status;
    bool is_large = !text_equal(path, "-") && stat(path, &status) == 0 && status.st_size > LARGEST_PASTE;
    Splitter splitter = {.name = paste_name(path),
                         .take = take,
                         .context = context,
                         .longest_piece = is_large ? LONGEST_PIECE_OF_LARGE_FILE : LARGEST_PASTE};
    bool ok = paste_scan(path, take_bytes, &splitter, err) && finish(&splitter, err);
    buf_release(&splitter.bytes);
    buf_release(&splitter.csv_header);
    buf_release(&splitter.piece_header);
    return ok;
}
