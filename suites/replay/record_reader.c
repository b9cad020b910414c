#include "suites/replay/record_reader.h"

#include <string.h>

#include "results/text/csv.h"
#include "suites/replay/json_record.h"

/* A request with several images fits. */
enum { LARGEST_OBJECT = 30 << 20 };
/* A spreadsheet may have a title above the header, and line ends within a cell. */
enum { LAST_HEADER_LINE = 20, LONGEST_ROW = 1 << 16 };

static const char NO_FORMAT[] = "it is neither JSON, nor CSV with BurstGPT's columns 'Request tokens' and "
                                "'Response tokens' or Azure's 'ContextTokens' and 'GeneratedTokens'";

static bool hand_over(RecordReader *reader, Record *record, bool was_read, Error *err) {
    record->line = reader->record_line;
    bool ok = was_read && (!record->format || reader->take(reader->context, record, err));
    record_release(record);
    buf_clear(&reader->pending);
    if (ok)
        reader->record_line = 0;
    return ok;
}

/* An array is often all on one line, so its items are named by their numbers too. */
static bool fail_in_item(const RecordReader *reader, Error *err) {
    return reader->in_array ? FAIL_IN(err, "item %zu", reader->items) : false;
}

static bool end_object(RecordReader *reader, Error *err) {
    Record record;
    bool was_read =
        json_record_read(reader->pending.data, reader->pending.length, reader->block_tokens, &record, err);
    return hand_over(reader, &record, was_read, err) || fail_in_item(reader, err);
}

static bool read_between_objects(RecordReader *reader, char byte, Error *err) {
    if (byte == '\n')
        reader->lines++;
    if (strchr(" \t\n,", byte))
        return true;
    if (byte == (reader->in_array ? ']' : '[')) {
        reader->in_array = !reader->in_array;
        return true;
    }
    reader->record_line = reader->lines + 1;
    reader->items++;
    reader->depth = 1;
    buf_clear(&reader->pending);
    buf_putc(&reader->pending, byte);
    return byte == '{' || FAIL(err, "it is not a JSON object") || fail_in_item(reader, err);
}

/* Only finds where the object ends, and leaves its syntax to the parser. Returns how much text it took. */
static size_t scan_object(RecordReader *reader, const char *text) {
    const char *at = text;
    while (*at && reader->depth) {
        if (!reader->after_backslash)
            at += strcspn(at, reader->in_string ? "\"\\\n" : "\"{}[]\n");
        if (!*at)
            break;
        char byte = *at++;
        bool is_escaped = reader->after_backslash;
        reader->after_backslash = byte == '\\' && !is_escaped;
        if (byte == '\n' && reader->in_string) {
            /* No string holds a line end, so the object is cut short, which the parser will say. */
            reader->depth = 0;
        } else if (byte == '\n') {
            reader->lines++;
        } else if (byte == '"' && !is_escaped) {
            reader->in_string = !reader->in_string;
        } else if (!reader->in_string) {
            reader->depth = byte == '{' || byte == '[' ? reader->depth + 1 : reader->depth - 1;
        }
    }
    return (size_t)(at - text);
}

static bool read_json(RecordReader *reader, const char *text, Error *err) {
    while (*text) {
        if (!reader->depth) {
            if (!read_between_objects(reader, *text++, err))
                return false;
            continue;
        }
        size_t length = scan_object(reader, text);
        buf_add(&reader->pending, text, length);
        text += length;
        if (reader->pending.length > LARGEST_OBJECT)
            return FAIL(err, "its JSON object is never closed, or has over %d MiB", LARGEST_OBJECT >> 20) ||
                   fail_in_item(reader, err);
        if (!reader->depth && !end_object(reader, err))
            return false;
    }
    return true;
}

static bool end_csv_line(RecordReader *reader, Error *err) {
    Buf *row = &reader->pending;
    reader->lines++;
    if (!reader->columns.format) {
        bool is_header = csv_columns_read(&reader->columns, buf_text(row), row->length);
        buf_clear(row);
        reader->record_line = 0;
        return is_header || reader->lines < LAST_HEADER_LINE || FAIL(err, NO_FORMAT);
    }
    Strings cells = {0};
    bool ok = true;
    if (csv_split_line(buf_text(row), row->length, reader->columns.separator, &cells)) {
        Record record;
        bool was_read = csv_record_read(&reader->columns, &cells, &record, err);
        ok = hand_over(reader, &record, was_read, err);
    } else {
        buf_putc(row, ' ');
    }
    strings_release(&cells);
    return ok;
}

static bool read_csv(RecordReader *reader, const char *text, Error *err) {
    while (*text) {
        size_t length = strcspn(text, "\n");
        if (!reader->record_line)
            reader->record_line = reader->lines + 1;
        buf_add(&reader->pending, text, length);
        if (reader->pending.length > LONGEST_ROW)
            return reader->columns.format
                       ? FAIL(err, "it opens a quote that is never closed, or has over %d KiB",
                              LONGEST_ROW >> 10)
                       : FAIL(err, NO_FORMAT);
        text += length;
        if (!*text)
            break;
        text++;
        if (!end_csv_line(reader, err))
            return false;
    }
    return true;
}

static bool read_text(RecordReader *reader, Error *err) {
    const char *text = buf_text(&reader->text);
    /* A tab may be an empty first cell of a header. */
    for (; reader->syntax == SYNTAX_UNKNOWN && *text; text++) {
        if (*text == '\n') {
            reader->lines++;
            buf_clear(&reader->pending);
        } else if (*text == '\t' && reader->pending.length < LONGEST_ROW) {
            buf_putc(&reader->pending, '\t');
        } else if (*text != ' ') {
            reader->syntax = *text == '{' || *text == '[' ? SYNTAX_JSON : SYNTAX_CSV;
            break;
        }
    }
    bool ok = reader->syntax == SYNTAX_JSON ? read_json(reader, text, err) : read_csv(reader, text, err);
    buf_clear(&reader->text);
    return ok;
}

bool record_reader_feed(RecordReader *reader, const void *bytes, size_t size, Error *err) {
    if (text_stream_add(&reader->stream, bytes, size, &reader->text, err))
        return read_text(reader, err);
    reader->record_line = 0;
    return false;
}

bool record_reader_end(RecordReader *reader, Error *err) {
    if (!text_stream_end(&reader->stream, &reader->text, err)) {
        reader->record_line = 0;
        return false;
    }
    buf_putc(&reader->text, '\n');
    if (!read_text(reader, err))
        return false;
    if (reader->syntax == SYNTAX_CSV && !reader->columns.format)
        return FAIL(err, NO_FORMAT);
    if (reader->syntax == SYNTAX_CSV && reader->pending.length)
        return FAIL(err, "it opens a quote that is never closed");
    if (reader->depth)
        return FAIL(err, "its JSON object is never closed") || fail_in_item(reader, err);
    return !reader->in_array || FAIL(err, "it is cut short: its JSON array is never closed");
}

void record_reader_release(RecordReader *reader) {
    text_stream_release(&reader->stream);
    buf_release(&reader->text);
    buf_release(&reader->pending);
    csv_columns_release(&reader->columns);
}
