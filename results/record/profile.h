/* A profile: where both sides' time went in one phase of one case, by call stack and by block. It does not
 * know where its samples come from, so anything that can name a stack and a length of time can fill it.
 *
 * Call profile_init; then for each block profile_add and profile_add_tokens, followed by profile_end_block or
 * profile_drop_block; and at last profile_release. Sides are indexed by BASE and HEAD. */
#pragma once

#include "common/util/string_table.h"

/* In PROFILED_MIXED the other two cannot be told apart, as under load. Its time is for a generated token. */
typedef enum { PROFILED_PROMPT, PROFILED_GENERATION, PROFILED_MIXED, PROFILED_PHASES } ProfilePhase;

typedef enum {
    FRAME_CODE,    /* the engine's own, or a library that it chose */
    FRAME_RUNTIME, /* a language's runtime, or an inline helper, whose time counts as its caller's */
    FRAME_SPIN,    /* a busy wait, such as a barrier */
    /* Each of these three is a stack by itself. */
    FRAME_KERNEL,   /* CPU time in the operating system */
    FRAME_OFF_CPU,  /* time in which no thread ran or wanted to */
    FRAME_GPU_IDLE, /* time in which none of the side's GPUs worked */
} FrameKind;

/* The frame of code that every GPU kernel is under, so that one which was renamed is matched like a function.
 */
#define GPU_ROOT_FRAME "[GPU kernels]"

typedef struct {
    const char *name; /* without ';' or control characters */
    FrameKind kind;
} Frame;

enum { MOST_PROFILE_BLOCKS = 40 };

typedef struct {
    size_t *frames; /* numbers in the profile's `names`, the outermost first */
    size_t depth;
    double ms[2][MOST_PROFILE_BLOCKS]; /* summed over the threads */
} ProfileStack;

typedef struct {
    char *case_name;
    ProfilePhase phase;
    StringTable names;
    FrameKind *kinds; /* of each name */
    StringTable keys; /* each stack's names, joined with ';' */
    ProfileStack *stacks;
    size_t stack_count;
    /* The blocks that have ended. They must be statistically independent, unless `one_start` is set. */
    size_t blocks;
    bool one_start; /* all the blocks used the same start of each side */
    double tokens[2][MOST_PROFILE_BLOCKS], requests[2][MOST_PROFILE_BLOCKS];
    double sample_ms; /* the time that one sample stands for, or 0 if times are exact */
} Profile;

const char *profile_phase_name(ProfilePhase phase);
void profile_init(Profile *profile, const char *case_name, ProfilePhase phase);
/* Adds time to a stack in the open block. `frames` has at least one, the outermost first, and is copied. */
void profile_add(Profile *profile, size_t side, const Frame *frames, size_t depth, double ms);
void profile_add_tokens(Profile *profile, size_t side, double tokens, double requests);
/* A block in which a side had no tokens is dropped instead. At most MOST_PROFILE_BLOCKS can end. */
void profile_end_block(Profile *profile);
void profile_drop_block(Profile *profile);
/* A stack's time for a token, as the mean of the blocks. */
double profile_stack_ms(const Profile *profile, const ProfileStack *stack, size_t side);
/* Appends a line for each stack: its frames joined with ';', and then base's and head's nanoseconds for a
 * token, each after a space. That is the input of a differential flame graph. */
void profile_fold(const Profile *profile, Buf *out);
void profile_release(Profile *profile);

/* One line of profile_fold. */
typedef struct {
    char *frames;
    double ns[2];
} FoldedStack;

/* Reads the next line of `*text`, which it changes and advances. It passes over lines of any other form, and
 * returns false at the end. */
bool folded_stack_next(char **text, FoldedStack *stack);
