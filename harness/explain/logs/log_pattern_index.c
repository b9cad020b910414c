#include "harness/explain/logs/log_pattern_index.h"

#include <assert.h>

void log_pattern_index_init(LogPatternIndex *index, const LogFormat *const *readers) {
    *index = (LogPatternIndex){0};
    for (size_t number = 1; *readers; readers++)
        for (const LogPattern *pattern_row = (*readers)->patterns; pattern_row->pattern;
             pattern_row++, number++) {
            assert(number <= MOST_PATTERNS);
            index->patterns[number] = pattern_row;
            index->readers[number] = *readers;
            uint8_t *link = &index->first[log_pattern_index_slot(pattern_row->pattern)];
            while (*link)
                link = &index->next[*link];
            *link = (uint8_t)number;
        }
}
