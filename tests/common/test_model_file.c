/* Tests F16 conversion, the layout of quantised blocks, the synthetic shapes, and damaged GGUF files. */
#include <fcntl.h>
#include <unistd.h>

#include "common/modelfile/half.h"
#include "common/modelfile/synthetic.h"
#include "tests/support/support.h"

TEST(every_half_converts_exactly_and_ties_go_to_even) {
    for (unsigned bits = 0; bits < 0x7C00; bits++) {
        unsigned exponent = bits >> 10, fraction = bits & 0x3FF;
        float value =
            exponent ? ldexpf((float)(1024 + fraction), (int)exponent - 25) : ldexpf((float)fraction, -24);
        assert_near(f16_to_float(bits), value, 0);
        assert_int_equal(f16_from_float(-value), bits | 0x8000);
        float tie = (value + (bits == 0x7BFF ? 65536 : f16_to_float(bits + 1))) / 2;
        assert_int_equal(f16_from_float(tie), bits + bits % 2);
        assert_int_equal(f16_from_float(nextafterf(tie, 0)), bits);
    }
    assert_true(isnan(f16_to_float(f16_from_float(NAN))) && isinf(f16_to_float(f16_from_float(1e9F))));
    assert_int_equal(bf16_from_float(1 + 0x1p-8F), 0x3F80);
    assert_int_equal(bf16_from_float(1 + 0x3p-8F), 0x3F82);
}

TEST(quantised_blocks_have_the_published_layout) {
    float values[QUANT_BLOCK] = {127, -0.5F, 2.5F}, decoded[QUANT_BLOCK];
    uint8_t stored[34];
    weight_encode(WEIGHT_Q8_0, values, stored, QUANT_BLOCK);
    assert_memory_equal(stored, "\x00\x3C\x7F\xFF\x03\x00", 6);

    float nibbles[QUANT_BLOCK] = {[0] = -8, [1] = 7.9F, [16] = 3, [17] = -1};
    weight_encode(WEIGHT_Q4_0, nibbles, stored, QUANT_BLOCK);
    assert_memory_equal(stored, "\x00\x3C\xB0\x7F\x88", 5);
    WEIGHT_TYPES[WEIGHT_Q4_0].decode(stored, decoded, QUANT_BLOCK);
    assert_true(decoded[0] == -8 && decoded[1] == 7 && decoded[16] == 3 && decoded[17] == -1);
}

TEST(synthetic_shapes_have_the_public_models_sizes) {
    const struct {
        const char *name;
        size_t parameters;
    } shapes[] = {{"135m", 134515008},      {"1b", 1100048384},       {"8b", 8030261248},
                  {"1b-a400m", 1334628352}, {"30b-a3b", 30532122624}, {"gemma-1b", 999885952}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        ModelFile model = {.shape = *synthetic_shape(shapes[i].name, &err)};
        assert_ok(model_file_plan(&model, &err));
        size_t total = 0;
        for (size_t t = 0; t < model.tensor_count; t++)
            total += model.tensors[t].rows * model.tensors[t].columns;
        assert_int_equal(total, shapes[i].parameters);
        model_file_release(&model);
    }
}

static bool opens(const char *path) {
    ModelFile model;
    bool ok = model_file_open(&model, path, &err);
    float row[1 << 12];
    for (size_t i = 0; ok && i < model.tensor_count; i++) {
        const Tensor *tensor = &model.tensors[i];
        WEIGHT_TYPES[tensor->type].decode(tensor_row(tensor, tensor->rows - 1), row, tensor->columns);
    }
    model_file_release(&model);
    return ok;
}

TEST(a_file_cut_anywhere_is_called_cut) {
    const char *path = tiny_model("q4_0");
    assert_ok(opens(path));
    int fd = open(path, O_RDWR);
    for (off_t size = lseek(fd, 0, SEEK_END) - 1; size > 4; size -= size > 600 ? size / 40 : 1) {
        assert_int_equal(ftruncate(fd, size), 0);
        assert_refused(opens(path), "cut short");
    }
    close(fd);
}

TEST(a_damaged_header_is_refused_or_stays_within_the_file) {
    const char *path = tiny_model("q8_0");
    MappedFile mapping;
    Gguf gguf;
    assert_ok(mapped_file_open(&mapping, path, &err) && gguf_parse(&gguf, mapping, &err));
    int fd = open(path, O_RDWR);
    Rng rng = {1};
    size_t refused = 0;
    for (int attempt = 0; attempt < 1500; attempt++) {
        /* Damage the shape's keys, at the start of the header, and the list of tensors, at its end. */
        size_t at = attempt % 2 ? rng_below(&rng, 800) : gguf.data_offset - 1 - rng_below(&rng, 2200);
        uint8_t before = mapping.data[at], after = (uint8_t)rng_next(&rng);
        assert_int_equal(pwrite(fd, &after, 1, (off_t)at), 1);
        refused += !opens(path);
        assert_int_equal(pwrite(fd, &before, 1, (off_t)at), 1);
    }
    assert_in_range(refused, 1000, 1500);
    assert_ok(opens(path));
    close(fd);
    gguf_release(&gguf);
}

TEST(a_file_that_is_cut_short_after_opening_fails_to_be_read) {
    scratch_write("cut", "0123456789");
    const char *path = scratch("cut");
    MappedFile mapping;
    uint8_t part[4];
    assert_ok(mapped_file_open(&mapping, path, &err));
    assert_true(mapped_file_read(&mapping, mapping.data + 5, sizeof part, part));
    assert_memory_equal(part, "5678", sizeof part);
    assert_int_equal(truncate(path, 7), 0);
    assert_false(mapped_file_read(&mapping, mapping.data + 5, sizeof part, part));
    mapped_file_release(&mapping);
}

RUN_TESTS(T(a_file_that_is_cut_short_after_opening_fails_to_be_read),
          T(every_half_converts_exactly_and_ties_go_to_even), T(quantised_blocks_have_the_published_layout),
          T(synthetic_shapes_have_the_public_models_sizes), T(a_file_cut_anywhere_is_called_cut),
          T(a_damaged_header_is_refused_or_stays_within_the_file))
