#include "harness/explain/logs/shape_index.h"

#include <assert.h>

void shape_index_init(ShapeIndex *index, const Reader *const *readers) {
    *index = (ShapeIndex){0};
    for (size_t number = 1; *readers; readers++)
        for (const Shape *shape = (*readers)->shapes; shape->pattern; shape++, number++) {
            assert(number <= MOST_SHAPES);
            index->shapes[number] = shape;
            index->readers[number] = *readers;
            uint8_t *link = &index->first[shape_index_slot(shape->pattern)];
            while (*link)
                link = &index->next[*link];
            *link = (uint8_t)number;
        }
}
