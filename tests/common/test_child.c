/* Tests of finding and stopping a child's descendants. */
#include <poll.h>

#include "common/os/child.h"
#include "common/os/clock.h"
#include "tests/support/support.h"

TEST(a_stopped_child_has_no_descendants_to_signal) {
    Child child = {0};
    child_scan(&child);
    assert_int_equal(child.tree.count + child.group_count, 0);
}

/* `before` runs first, and can use up process ids so that the scan must list every process. */
static void assert_finds_only_descendants(const char *before) {
    Child child, unrelated;
    char *command = xprintf("%s; timeout 60 sh -c 'echo ready; read -r _'; true", before);
    assert_ok(child_start(&child, &(ChildSpec){command, .log_fd = -1, .piped = true}, &err));
    assert_ok(child_start(&unrelated, &(ChildSpec){"read -r _", .log_fd = -1, .piped = true}, &err));
    assert_int_equal(poll(&(struct pollfd){child.output_fd, POLLIN, 0}, 1, 60000), 1);
    child_scan(&child);
    assert_int_equal(child.tree.count, 3);
    assert_int_equal(child.group_count, 2);
    assert_true(child_stop(&child, 60 * NS_PER_S));
    assert_false(child_ended(&unrelated, 0, NULL));
    child_stop(&unrelated, 0);
    free(command);
}

TEST(a_scan_finds_descendants_in_other_groups_and_nobody_else) {
    assert_finds_only_descendants("true");
    assert_finds_only_descendants("for i in $(seq 300); do (:); done");
}

TEST(an_open_device_is_found_by_its_prefix) {
    Child child;
    assert_ok(child_start(
        &child, &(ChildSpec){"exec 7</dev/zero; echo ready; read -r _", .log_fd = -1, .piped = true}, &err));
    assert_int_equal(poll(&(struct pollfd){child.output_fd, POLLIN, 0}, 1, 60000), 1);
    child_scan(&child);
    char *path = process_tree_open_file(&child.tree, (const char *const[]){"/dev/nvidia", "/dev/ze", NULL});
    assert_string_equal(path, "/dev/zero");
    assert_null(process_tree_open_file(&child.tree, (const char *const[]){"/dev/nvidia", NULL}));
    child_stop(&child, 0);
    free(path);
}

RUN_TESTS(T(an_open_device_is_found_by_its_prefix), T(a_stopped_child_has_no_descendants_to_signal),
          T(a_scan_finds_descendants_in_other_groups_and_nobody_else))
