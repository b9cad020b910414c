/* The estimate of how many layers fit in a GPU, and the kernel's files that `doctor` reads. */
#include "common/os/host.h"
#include "harness/doctor/vram_estimate.h"
#include "harness/telemetry/source.h"
#include "tests/support/support.h"

TEST(layers_are_counted_with_the_output_and_a_longer_context_takes_their_room) {
    size_t fitting = 0, layers = 0;
    assert_ok(vram_fitting_layers(tiny_model("q8_0"), 1000, 0, &fitting, &layers, &err));
    assert_true(fitting == 5 && layers == 5);
    /* With this context, each block's KV cache takes 512 MiB, and the attention mask takes 1,024 MiB. */
    assert_ok(vram_fitting_layers(tiny_model("q8_0"), 2900, 1 << 20, &fitting, &layers, &err));
    assert_int_equal(fitting, 4);
    assert_ok(vram_fitting_layers(tiny_model("q8_0"), 0, 512, &fitting, &layers, &err));
    assert_int_equal(fitting, 0);
    assert_refused(vram_fitting_layers(tiny_model("q8_0"), NAN, 512, &fitting, &layers, &err), "not known");
    assert_refused(vram_fitting_layers(scratch("none.gguf"), 1000, 512, &fitting, &layers, &err),
                   "none.gguf");
}

TEST(an_amd_card_gives_its_memory_if_the_driver_does) {
    scratch_write("a/sys/class/drm/card0/device/vendor", "0x1002\n");
    scratch_write("a/sys/class/drm/card0/device/mem_info_vram_total", "17179869184\n");
    scratch_write("a/sys/class/drm/card0/device/mem_info_vram_used", "1073741824\n");
    scratch_write("a/sys/class/drm/card1/device/vendor", "0x1002\n");
    Timeline timeline = {0};
    TelemetrySource *source = amd_source_open(&timeline, scratch("a"));
    assert_near(timeline.sensors[0].total_mib, 16384, 0);
    assert_near(timeline.sensors[0].free_mib, 15360, 0);
    assert_true(isnan(timeline.sensors[1].total_mib) && isnan(timeline.sensors[1].free_mib));
    source->close(source);
    timeline_release(&timeline);
}

TEST(only_a_display_device_counts_as_an_nvidia_gpu) {
    scratch_write("p/sys/bus/pci/devices/1/vendor", "0x10de\n");
    scratch_write("p/sys/bus/pci/devices/1/class", "0x060400\n");
    assert_false(nvidia_is_on_bus(scratch("p")));
    scratch_write("p/sys/bus/pci/devices/1/class", "0x030200\n");
    assert_true(nvidia_is_on_bus(scratch("p")));
}

TEST(the_governor_is_read) {
    scratch_write("g/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor", "powersave\n");
    char *name = host_governor(scratch("g"));
    assert_string_equal(name, "powersave");
    free(name);
}

RUN_TESTS(T(layers_are_counted_with_the_output_and_a_longer_context_takes_their_room),
          T(an_amd_card_gives_its_memory_if_the_driver_does),
          T(only_a_display_device_counts_as_an_nvidia_gpu), T(the_governor_is_read))
