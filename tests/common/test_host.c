/* Tests of reading the limits of control groups. */
#include "common/os/host.h"
#include "tests/support/support.h"

TEST(an_ancestors_limit_binds_in_cgroup_v2) {
    scratch_write("v2/proc/self/cgroup", "0::/pod/app\n");
    scratch_write("v2/sys/fs/cgroup/pod/app/cpu.max", "max 100000\n");
    scratch_write("v2/sys/fs/cgroup/pod/app/memory.max", "1000000\n");
    scratch_write("v2/sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
    scratch_write("v2/sys/fs/cgroup/pod/memory.max", "max\n");
    HostLimits limits = host_limits(scratch("v2"));
    assert_near(limits.cpu_quota, 2.5, 0);
    assert_int_equal(limits.memory_bytes, 1000000);
}

TEST(a_v1_container_has_its_limits_at_the_top_of_the_mount) {
    scratch_write("v1/proc/self/cgroup", "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n0::/\n");
    scratch_write("v1/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "400000\n");
    scratch_write("v1/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    scratch_write("v1/sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    HostLimits limits = host_limits(scratch("v1"));
    assert_near(limits.cpu_quota, 4, 0);
    assert_int_equal(limits.memory_bytes, 0);
    scratch_write("v1/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    assert_near(host_limits(scratch("v1")).cpu_quota, 0, 0);
    assert_near(host_limits(scratch("nothing")).cpu_quota, 0, 0);
}

TEST(threads_fit_both_the_mask_and_the_quota) {
    assert_int_equal(host_threads_within(64, (HostLimits){2.5, 0}), 2);
    assert_int_equal(host_threads_within(64, (HostLimits){0.5, 0}), 1);
    assert_int_equal(host_threads_within(3, (HostLimits){8, 0}), 3);
    assert_int_equal(host_threads_within(3, (HostLimits){0, 0}), 3);
}

RUN_TESTS(T(an_ancestors_limit_binds_in_cgroup_v2), T(a_v1_container_has_its_limits_at_the_top_of_the_mount),
          T(threads_fit_both_the_mask_and_the_quota))
