/* Looks up any number of commits with one git process, which starts at the first question.
 *
 * Set `folder` in a zeroed CommitReader, call commit_reader_find, and then commit_reader_release. */
#pragma once

#include "common/git/git.h"
#include "common/os/child.h"

typedef struct {
    const char *folder; /* NULL for the current one */
    Child git;
    bool has_started;
} CommitReader;

/* The full id and the parents of the commit that `name` stands for, for the caller to release. It is zeroed
 * if there is no such commit, no repository or no git. */
Revision commit_reader_find(CommitReader *reader, const char *name);
void commit_reader_release(CommitReader *reader);
