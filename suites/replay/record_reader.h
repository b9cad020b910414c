/* Cuts the bytes of a file to replay into records, and holds only one at a time. The content shows the
 * format: JSON objects, one after another or in one array, or else CSV.
 *
 * Set the first three fields of a zeroed reader. Then call record_reader_feed for each piece,
 * record_reader_end, and in any case record_reader_release. An error is about the line `record_line`, unless
 * that is 0. */
#pragma once

#include "common/formats/text_stream.h"
#include "suites/replay/csv_record.h"

typedef struct {
    size_t block_tokens; /* as json_record_read takes it */
    /* It may take over what the record owns, and must then leave it zeroed. */
    bool (*take)(void *context, Record *record, Error *err);
    void *context;

    TextStream stream;
    Buf text;     /* what the latest piece decoded to */
    Buf pending;  /* the text of the record so far */
    size_t lines; /* that have ended */
    size_t record_line;
    enum { SYNTAX_UNKNOWN, SYNTAX_JSON, SYNTAX_CSV } syntax;
    CsvColumns columns;
    size_t items; /* the JSON objects that have begun */
    size_t depth; /* of the brackets within the current one */
    bool in_array, in_string, after_backslash;
} RecordReader;

bool record_reader_feed(RecordReader *reader, const void *bytes, size_t size, Error *err);
bool record_reader_end(RecordReader *reader, Error *err);
void record_reader_release(RecordReader *reader);
