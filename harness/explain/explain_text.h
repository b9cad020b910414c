/* Explains an engine's log, or any text about slow inference. The text may be from another machine, so no
 * fact about this machine is used. */
#pragma once

#include "results/record/explanation.h"

/* `name` is what to call the text. It fails only if the bytes are empty or are not text. */
bool explain_text(const char *name, const Buf *bytes, Explanation *explanation, Error *err);
