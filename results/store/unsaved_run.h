/* Rescues a run that could not be saved, as on a full disk. The run becomes a small store of its own, the
 * image, which `merge` can add later. The image goes to a file elsewhere, or into lines of text if no file
 * can be written. */
#pragma once

#include "results/store/store.h"

/* Appends the bytes of a store that has all of the run, with the ending that store_finish would record. */
bool rescue_image(const Run *run, const char *status, const char *failure, Buf *image, Error *err);
/* Writes the image to the cache, or else among the temporary files. Returns the path, to be freed,
 * or NULL. */
char *rescue_write(const Buf *image, const char *run_id);
/* Adds the image to `lines` as base64, with a tag on each line. */
void rescue_print(const Buf *image, Strings *lines);
/* Finds the images that were printed in a file, such as a CI job's log, and passes each to `take`. `*found`
 * is their number, which is 0 if the file is a store or cannot be read. A damaged image is an error, but the
 * other images are still passed on. */
bool rescue_scan(const char *path, bool (*take)(void *context, const Buf *image, Error *err), void *context,
                 size_t *found, Error *err);
