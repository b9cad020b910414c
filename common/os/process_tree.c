/* The functions of process_tree.h that are the same on every operating system. */
#include "common/os/process_tree.h"

#include <stdlib.h>

bool process_tree_holds(const ProcessTree *tree, pid_t pid) {
    for (size_t i = 0; i < tree->count; i++)
        if (tree->pids[i] == pid)
            return true;
    return false;
}

void process_tree_release(ProcessTree *tree) {
    free(tree->pids);
    free(tree->threads);
    *tree = (ProcessTree){0};
}
