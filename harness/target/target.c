#include "harness/target/target.h"

#include "common/base/alloc.h"
#include "common/base/interrupt.h"
#include "common/base/suspend.h"
#include "common/base/text.h"

static const TargetKind *const KINDS[] = {&DRIVER_KIND};

const TargetKind *target_kind(const char *name, Error *err) {
    for (size_t i = 0; i < COUNT_OF(KINDS); i++)
        if (text_same_name(name, KINDS[i]->name))
            return KINDS[i];
    Strings known = {0};
    for (size_t i = 0; i < COUNT_OF(KINDS); i++)
        strings_add(&known, KINDS[i]->name);
    text_unknown(err, "target kind", name, &known);
    return NULL;
}

static void freeze_child(Target *target, bool settle) {
    child_freeze(&target->child);
    if (settle)
        child_settle(&target->child);
}

static void thaw_child(Target *target) {
    child_thaw(&target->child);
}

static Activity child_activity(const Target *target) {
    return process_tree_activity(&target->child.tree);
}

const Freezer CHILD_FREEZER = {freeze_child, thaw_child, child_activity};

bool target_run_command(Target *target, const char *command, Error *err) {
    Child child;
    log_mark(&target->log);
    if (!child_start(&child, &(ChildSpec){command, target->folder, &target->env, target->log.fd, false}, err))
        return false;
    Buf how = {0};
    while (!child_ended(&child, NS_PER_S / 5, &how) && !interrupt_pending()) {
        log_limit(&target->log);
        if (suspend_requested()) {
            child_freeze(&child);
            suspend_now();
            child_thaw(&child);
        }
    }
    bool ok = child_stop(&child, 0) || FAIL(err, "%s", interrupt_pending() ? "interrupted" : buf_text(&how));
    if (!ok && !interrupt_pending())
        log_explain(&target->log, err);
    buf_release(&how);
    return ok;
}

void target_release(Target *target) {
    log_close(&target->log);
    strings_release(&target->env);
    free(target->command);
}
