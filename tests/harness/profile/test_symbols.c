/* Naming code: demangling, perf maps and Go's table. */
#include "harness/profile/code_file_linux.h"
#include "harness/profile/frame_names.h"
#include "harness/profile/symbol_table.h"
#include "tests/support/support.h"

TEST(symbols_get_their_names_in_the_source) {
    static const char *const NAMES[][2] = {
        {"_ZN13llama_context6decodeERK11llama_batch", "llama_context::decode"},
        {"_ZL7mul_matPf.constprop.0.isra.0", "mul_mat"},
        {"_ZN6engine7sampler5top_k17h0123456789abcdefE", "engine::sampler::top_k"},
        {"_RNvNtCs1234_6engine7sampler5top_k", "engine::sampler::top_k"},
        {"ggml_graph_compute._omp_fn.0", "ggml_graph_compute"},
        {"__memset_avx512_unaligned_erms", "memset"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"main.(*Server).run.func1", "main.(*Server).run.func1"},
        {"a;b\n\033[2J", "a,b  [2J"},
    };
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        char *name = frame_name_of_symbol(NAMES[i][0]);
        assert_string_equal(name, NAMES[i][1]);
        free(name);
    }
}

TEST(runtimes_and_busy_waits_are_told_from_work) {
    assert_int_equal(frame_kind("snprintf", "/lib/libc.so.6"), FRAME_RUNTIME);
    assert_int_equal(frame_kind("std::sort<int*>", "/x/libllama.so"), FRAME_RUNTIME);
    assert_int_equal(frame_kind("[libgomp.so]", "/lib/libgomp.so.1"), FRAME_SPIN);
    assert_int_equal(frame_kind("ggml_barrier", "/x/libggml-cpu.so"), FRAME_SPIN);
    assert_int_equal(frame_kind("sgemm", "/x/libmkl_avx2.so.2"), FRAME_CODE);
    assert_int_equal(frame_kind("sample", "/x/libcommon.so"), FRAME_CODE);
}

TEST(a_file_that_cannot_be_read_gives_its_name_without_the_version) {
    scratch_write("libblas.so.3.11", "\177ELF and no more");
    CodeFile *file = code_file_open(scratch("libblas.so.3.11"));
    assert_string_equal(code_file_site(file, 0x1234).frames->name, "[libblas.so]");
    code_file_close(file);
}

TEST(a_perf_maps_later_line_wins_and_junk_is_passed_over) {
    char text[] = "1000 20 old\nnonsense\n\n2000 10\n0x1000 0x10 new name\n3000 8 last";
    SymbolTable table = {0};
    symbol_table_add_perf_map(&table, text);
    symbol_table_sort(&table);
    assert_string_equal(symbol_table_find(&table, 0x100f), "new name");
    assert_string_equal(symbol_table_find(&table, 0x3000), "last");
    assert_null(symbol_table_find(&table, 0xfff));
    assert_null(symbol_table_find(&table, 0x2000));
    assert_null(symbol_table_find(&table, 0x3008));
    symbol_table_release(&table);
}

TEST(gos_table_is_read_and_no_damage_to_it_is_followed_out_of_bounds) {
    const struct {
        uint32_t magic;
        uint8_t sizes[4];
        uint64_t header[8];
        char names[16];
        uint32_t functions[5], records[4];
    } go = {
        0xfffffff1,     {0, 0, 1, 8}, {2, 0, 0, 72, 0, 0, 0, 88}, "main.a\0main.b", {0, 20, 0x40, 28, 0x60},
        {0, 0, 0x40, 7}};
    SymbolTable table = {0};
    assert_true(symbol_table_add_go(&table, (const uint8_t *)&go, sizeof go, 0x1000));
    symbol_table_sort(&table);
    assert_string_equal(symbol_table_find(&table, 0x103f), "main.a");
    assert_string_equal(symbol_table_find(&table, 0x1040), "main.b");
    assert_null(symbol_table_find(&table, 0x1060));
    symbol_table_release(&table);
    for (size_t at = 0; at < sizeof go; at++) {
        uint8_t *bytes = memcpy(xcalloc(1, sizeof go), &go, sizeof go);
        bytes[at] = 0xff;
        symbol_table_add_go(&table, bytes, sizeof go, 0);
        for (size_t i = 0; i < table.count; i++)
            assert_in_range((const uint8_t *)table.items[i].name - bytes, 0, sizeof go - 1);
        symbol_table_release(&table);
        free(bytes);
    }
}

RUN_TESTS(T(symbols_get_their_names_in_the_source), T(runtimes_and_busy_waits_are_told_from_work),
          T(a_file_that_cannot_be_read_gives_its_name_without_the_version),
          T(a_perf_maps_later_line_wins_and_junk_is_passed_over),
          T(gos_table_is_read_and_no_damage_to_it_is_followed_out_of_bounds))
