/* Stacks share their frames, and no frame is made twice. So a stack is the number of its top frame, and a
 * state is a sorted list of such numbers. */
#include "engine/grammar/automaton.h"

#include <string.h>

#include "common/util/alloc.h"

enum { MOST_FRAMES = 1 << 20, MOST_STACKS = 1 << 20, MOST_STATES = 1 << 15, BUCKETS = 1 << 14 };
/* The work between two trims, in frames visited. It takes about a tenth of a second. */
enum { MOST_WORK = 1 << 23 };
/* A trim forgets the states once one part in this many of any limit is in use. */
enum { TRIM_AT = 8 };
enum { EMPTY_STACK };

/* Match `rule`, which has been repeated `repeats` times if it is a repeat, and then the stack `below`. */
typedef struct {
    RuleId rule;
    uint32_t repeats, below;
    uint32_t next_in_bucket, visit;
} Frame;

struct AutomatonMemory {
    uint32_t frame_buckets[BUCKETS];
    StateId state_buckets[BUCKETS];
    AutomatonState states[MOST_STATES];
    StateId transitions[MOST_STATES][256];
    Frame frames[MOST_FRAMES];
    uint32_t stacks[MOST_STACKS];
    uint32_t visited[MOST_FRAMES]; /* the stacks that an expansion has reached */
};

static uint32_t mix(uint32_t hash, uint32_t value) {
    hash = (hash ^ value) * 0x9E3779B1U;
    return hash ^ hash >> 16;
}

static uint32_t push(Automaton *automaton, RuleId rule, uint32_t repeats, uint32_t below) {
    Frame *frames = automaton->memory->frames;
    uint32_t *bucket = &automaton->memory->frame_buckets[mix(mix(mix(0, rule), repeats), below) % BUCKETS];
    for (uint32_t id = *bucket; id; id = frames[id].next_in_bucket, automaton->work++)
        if (frames[id].rule == rule && frames[id].repeats == repeats && frames[id].below == below)
            return id;
    if (automaton->frame_count == MOST_FRAMES) {
        automaton->has_overflowed = true;
        return EMPTY_STACK;
    }
    frames[automaton->frame_count] = (Frame){rule, repeats, below, *bucket, 0};
    return *bucket = automaton->frame_count++;
}

/* The state of the `count` sorted stacks that have been written after those of all the states. */
static StateId find_state(Automaton *automaton, uint32_t count) {
    const uint32_t *stacks = automaton->memory->stacks, *own = stacks + automaton->stack_count;
    uint32_t hash = 0;
    for (uint32_t i = 0; i < count; i++)
        hash = mix(hash, own[i]);
    AutomatonState *states = automaton->states;
    StateId *bucket = &automaton->memory->state_buckets[hash % BUCKETS];
    for (StateId id = *bucket; id; id = states[id].next_in_bucket)
        if (states[id].stack_count == count &&
            memcmp(stacks + states[id].first_stack, own, count * sizeof *own) == 0)
            return id;
    if (automaton->state_count == MOST_STATES) {
        automaton->has_overflowed = true;
        return DEAD_STATE;
    }
    states[automaton->state_count] = (AutomatonState){
        .first_stack = automaton->stack_count, .stack_count = count, .next_in_bucket = *bucket};
    automaton->stack_count += count;
    return *bucket = (StateId)automaton->state_count++;
}

bool automaton_init(Automaton *automaton, const Grammar *grammar, StateId *start, Error *err) {
    *automaton = (Automaton){.grammar = grammar, .frame_count = 1, .state_count = 1};
    if (!page_alloc_sparse(&automaton->pages, sizeof(AutomatonMemory), "a grammar's states", err))
        return false;
    automaton->memory = automaton->pages.data;
    automaton->states = automaton->memory->states;
    automaton->transitions = automaton->memory->transitions;
    automaton->memory->stacks[0] = push(automaton, grammar->root, 0, EMPTY_STACK);
    *start = find_state(automaton, 1);
    return true;
}

static void visit(Automaton *automaton, uint32_t stack, size_t *count) {
    Frame *top = &automaton->memory->frames[stack];
    if (top->visit != automaton->visit)
        automaton->memory->visited[(*count)++] = stack;
    top->visit = automaton->visit;
}

static void visit_rule(Automaton *automaton, RuleId rule, uint32_t below, size_t *count) {
    if (automaton->grammar->rules[rule].is_productive)
        visit(automaton, push(automaton, rule, 0, below), count);
}

/* Visits the stacks that the top frame stands for, before another byte is read. */
static void unfold(Automaton *automaton, Frame top, size_t *count) {
    const GrammarRule *rule = &automaton->grammar->rules[top.rule];
    if (rule->kind == MATCH_SEQUENCE)
        visit_rule(automaton, rule->first, push(automaton, rule->second, 0, top.below), count);
    if (rule->kind == MATCH_CHOICE) {
        visit_rule(automaton, rule->first, top.below, count);
        visit_rule(automaton, rule->second, top.below, count);
    }
    if (rule->kind == MATCH_EMPTY || (rule->kind == MATCH_REPEAT && top.repeats >= rule->min))
        visit(automaton, top.below, count);
    if (rule->kind == MATCH_REPEAT && top.repeats < rule->max) {
        /* Without a maximum, counting stops at the minimum, so that the same state comes again. */
        uint32_t repeats = rule->max == NO_LIMIT ? MIN(top.repeats + 1, rule->min) : top.repeats + 1;
        visit_rule(automaton, rule->first, push(automaton, top.rule, repeats, top.below), count);
    }
}

/* Leaves in `visited` the stacks of the state that have a byte on top, and returns their number. */
static size_t find_byte_stacks(Automaton *automaton, AutomatonState *state) {
    AutomatonMemory *memory = automaton->memory;
    size_t count = 0, kept = 0;
    automaton->visit++;
    for (uint32_t i = 0; i < state->stack_count; i++)
        visit(automaton, memory->stacks[state->first_stack + i], &count);
    for (size_t i = 0; i < count && !automaton->has_overflowed; i++) {
        uint32_t stack = memory->visited[i];
        automaton->has_overflowed |= ++automaton->work > MOST_WORK;
        if (stack == EMPTY_STACK)
            state->accepts = true;
        else if (automaton->grammar->rules[memory->frames[stack].rule].kind == MATCH_BYTE)
            memory->visited[kept++] = stack;
        else
            unfold(automaton, memory->frames[stack], &count);
    }
    return kept;
}

/* This is a Shell sort, because qsort may allocate. */
static void sort(uint32_t *items, uint32_t count) {
    for (uint32_t gap = count; gap > 1;) {
        gap = gap < 5 ? 1 : gap * 5 / 11;
        for (uint32_t i = gap; i < count; i++) {
            uint32_t item = items[i], at = i;
            for (; at >= gap && items[at - gap] > item; at -= gap)
                items[at] = items[at - gap];
            items[at] = item;
        }
    }
}

/* The state after `byte`. `*end` is lowered to the next byte for which it may be another. */
static StateId state_after(Automaton *automaton, size_t byte_stacks, uint32_t byte, uint32_t *end) {
    AutomatonMemory *memory = automaton->memory;
    automaton->work += byte_stacks / 4;
    automaton->has_overflowed |= automaton->stack_count + byte_stacks > MOST_STACKS;
    if (automaton->has_overflowed)
        return DEAD_STATE;
    uint32_t *stacks = memory->stacks + automaton->stack_count, count = 0;
    automaton->visit++;
    for (size_t i = 0; i < byte_stacks; i++) {
        const Frame *top = &memory->frames[memory->visited[i]];
        const GrammarRule *rule = &automaton->grammar->rules[top->rule];
        if (byte > rule->max)
            continue;
        *end = MIN(*end, byte < rule->min ? rule->min : rule->max + 1);
        if (byte >= rule->min && memory->frames[top->below].visit != automaton->visit) {
            memory->frames[top->below].visit = automaton->visit;
            stacks[count++] = top->below;
        }
    }
    sort(stacks, count);
    return count ? find_state(automaton, count) : DEAD_STATE;
}

void automaton_expand(Automaton *automaton, StateId state) {
    size_t byte_stacks = find_byte_stacks(automaton, &automaton->states[state]);
    automaton->states[state].is_expanded = true;
    automaton->states[state].can_continue = byte_stacks > 0;
    for (uint32_t byte = 0; byte < 256;) {
        uint32_t end = 256;
        StateId next = state_after(automaton, byte_stacks, byte, &end);
        for (; byte < end; byte++)
            automaton->transitions[state][byte] = next;
    }
}

static const Frame *top_of(const Automaton *automaton, StateId state, uint32_t stack) {
    return &automaton->memory
                ->frames[automaton->memory->stacks[automaton->states[state].first_stack + stack]];
}

bool automaton_only_narrows(const Automaton *automaton, StateId earlier, StateId later, uint32_t *room) {
    if (automaton->states[earlier].stack_count != 1 || automaton->states[later].stack_count != 1)
        return false;
    const Frame *before = top_of(automaton, earlier, 0), *now = top_of(automaton, later, 0);
    const GrammarRule *rule = &automaton->grammar->rules[now->rule];
    if (rule->kind != MATCH_REPEAT || before->rule != now->rule || before->below != now->below)
        return false;
    *room = rule->max - now->repeats;
    return rule->min <= before->repeats && before->repeats <= now->repeats;
}

bool automaton_in_free_text(const Automaton *automaton, StateId state, uint32_t *room) {
    *room = 0;
    for (uint32_t i = 0; i < automaton->states[state].stack_count; i++) {
        const Frame *top = top_of(automaton, state, i);
        const GrammarRule *rule = &automaton->grammar->rules[top->rule];
        if (!rule->is_free_text)
            return false;
        *room = MAX(*room, rule->max - top->repeats);
    }
    return true;
}

/* Keeps only the frames of these stacks, and renumbers the stacks. A frame comes after the one below it, so
 * the frames can be moved down in their order, which also keeps the stacks sorted. */
static void compact_frames(Automaton *automaton, uint32_t *stacks, uint32_t count) {
    AutomatonMemory *memory = automaton->memory;
    uint32_t live = ++automaton->visit, old_count = automaton->frame_count, *moved_to = memory->visited;
    for (uint32_t i = 0; i < count; i++)
        for (uint32_t id = stacks[i]; id && memory->frames[id].visit != live; id = memory->frames[id].below)
            memory->frames[id].visit = live;
    memset(memory->frame_buckets, 0, sizeof memory->frame_buckets);
    automaton->frame_count = 1;
    moved_to[EMPTY_STACK] = EMPTY_STACK;
    for (uint32_t id = 1; id < old_count; id++) {
        Frame frame = memory->frames[id];
        if (frame.visit == live)
            moved_to[id] = push(automaton, frame.rule, frame.repeats, moved_to[frame.below]);
    }
    for (uint32_t i = 0; i < count; i++)
        stacks[i] = moved_to[stacks[i]];
}

bool automaton_trim(Automaton *automaton, StateId *kept) {
    automaton->work = 0;
    if (automaton->frame_count < MOST_FRAMES / TRIM_AT && automaton->state_count < MOST_STATES / TRIM_AT &&
        automaton->stack_count < MOST_STACKS / TRIM_AT)
        return false;
    AutomatonMemory *memory = automaton->memory;
    AutomatonState state = automaton->states[*kept];
    memmove(memory->stacks, memory->stacks + state.first_stack, state.stack_count * sizeof *memory->stacks);
    compact_frames(automaton, memory->stacks, state.stack_count);
    memset(memory->state_buckets, 0, sizeof memory->state_buckets);
    automaton->state_count = 1;
    automaton->stack_count = 0;
    *kept = find_state(automaton, state.stack_count);
    return true;
}

void automaton_release(Automaton *automaton) {
    page_free(&automaton->pages);
    *automaton = (Automaton){0};
}
