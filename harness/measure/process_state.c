#include "harness/measure/process_state.h"

bool process_state_is_alive(ProcessState state) {
    return state == PROCESS_RUNNING || state == PROCESS_FROZEN || state == PROCESS_THAWED;
}

bool process_state_is_failure(ProcessState state) {
    return state == PROCESS_FAILED || state == PROCESS_FAILED_AFTER_FREEZE || state == PROCESS_REFUSED;
}

ProcessState process_state_after(ProcessState state, ProcessEvent event) {
    bool alive = process_state_is_alive(state);
    switch (event) {
    case PROCESS_ON_START:
        return alive ? state : PROCESS_RUNNING;
    case PROCESS_ON_FREEZE:
        return alive ? PROCESS_FROZEN : state;
    case PROCESS_ON_THAW:
        return state == PROCESS_FROZEN ? PROCESS_THAWED : state;
    case PROCESS_ON_STOP:
        return alive ? PROCESS_STOPPED : state;
    case PROCESS_ON_FAILURE:
        if (state == PROCESS_FROZEN || state == PROCESS_THAWED)
            return PROCESS_FAILED_AFTER_FREEZE;
        return process_state_is_failure(state) ? state : PROCESS_FAILED;
    case PROCESS_ON_REFUSAL:
        return PROCESS_REFUSED;
    case PROCESS_ON_RETRY:
        return alive ? state : PROCESS_STOPPED;
    default:
        return state;
    }
}
