#include "suites/workload/images.h"

#include <png.h>

#include "common/util/alloc.h"
#include "common/util/base64.h"
#include "common/util/rng.h"

enum { CHANNELS = 3, DISCS = 12 };
/* Each value has this many levels of grain. That makes every tile of a picture new, and gives the file about
 * the size of a photograph's. */
enum { GRAIN = 8, COLOUR_LEVELS = 256 - GRAIN };

static void paint_gradient(uint8_t *pixels, size_t size, Rng *rng) {
    for (size_t channel = 0; channel < CHANNELS; channel++) {
        size_t top = rng_below(rng, COLOUR_LEVELS), bottom = rng_below(rng, COLOUR_LEVELS);
        for (size_t y = 0; y < size; y++)
            for (size_t x = 0; x < size; x++)
                pixels[(y * size + x) * CHANNELS + channel] =
                    (uint8_t)((top * (size - y) + bottom * y) / size);
    }
}

static void paint_disc(uint8_t *pixels, size_t size, Rng *rng) {
    size_t radius = size / 32 + rng_below(rng, size / 6);
    size_t left = rng_below(rng, size - 2 * radius), top = rng_below(rng, size - 2 * radius);
    for (size_t channel = 0; channel < CHANNELS; channel++) {
        uint8_t level = (uint8_t)rng_below(rng, COLOUR_LEVELS);
        for (size_t y = 0; y < 2 * radius; y++)
            for (size_t x = 0; x < 2 * radius; x++)
                if (x * x + y * y + radius * radius < 2 * radius * (x + y))
                    pixels[((top + y) * size + left + x) * CHANNELS + channel] = level;
    }
}

/* The caller frees the pixels. */
static uint8_t *paint(size_t size, Rng *rng) {
    uint8_t *pixels = xcalloc(size * size, CHANNELS);
    paint_gradient(pixels, size, rng);
    for (size_t i = 0; i < DISCS; i++)
        paint_disc(pixels, size, rng);
    for (size_t i = 0; i < size * size * CHANNELS; i++)
        pixels[i] = (uint8_t)(pixels[i] + rng_below(rng, GRAIN));
    return pixels;
}

static bool add_encoded(const uint8_t *pixels, size_t size, Strings *encoded, Error *err) {
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = (png_uint_32)size,
                       .height = (png_uint_32)size,
                       .format = PNG_FORMAT_RGB};
    png_alloc_size_t length = PNG_IMAGE_PNG_SIZE_MAX(image);
    uint8_t *file = xcalloc(length, 1);
    bool ok = png_image_write_to_memory(&image, file, &length, false, pixels, 0, NULL) ||
              FAIL(err, "an image could not be encoded: %s", image.message);
    if (ok) {
        Buf text = {0};
        base64_add(&text, file, length);
        strings_adopt(encoded, buf_take(&text));
    }
    free(file);
    return ok;
}

bool images_encode(const Images *images, Strings *encoded, Error *err) {
    bool ok = true;
    for (size_t i = 0; ok && i < images->count; i++) {
        Rng rng = rng_stream(images->seed, i);
        uint8_t *pixels = paint(images->size, &rng);
        ok = add_encoded(pixels, images->size, encoded, err);
        free(pixels);
    }
    return ok;
}
