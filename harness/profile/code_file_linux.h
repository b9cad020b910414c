/* Names the addresses of one program or shared library, from its symbols, its Go table and its debug
 * information, whichever it has. Separate debug files are read only from this machine's disk. */
#pragma once

#include "results/record/profile.h"

typedef struct CodeFile CodeFile;

/* What runs at one address. */
typedef struct {
    Frame *frames; /* the function, and then those inlined in it; at least one */
    size_t count;
    bool is_spin_hint; /* it is at, or just after, the instruction that a busy wait tells the CPU about */
} CodeSite;

/* It cannot fail: in a file that cannot be read, every address has the file's name. */
CodeFile *code_file_open(const char *path);
/* `address` is as the file has it, without the offset at which it was loaded. The frames last as long as the
 * file. */
CodeSite code_file_site(CodeFile *file, uint64_t address);
void code_file_close(CodeFile *file);
