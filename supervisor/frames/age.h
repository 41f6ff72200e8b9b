/* Encrypts frames with the program `age`, which never runs as root. */
#pragma once

#include "base/error.h"
#include "base/list.h"
#include "supervisor/frames/frame_list.h"

#define AGE_SEARCH_PATH "/usr/local/bin:/usr/bin:/bin"

/* Writes the archive of the frames to `out`, for these recipients. The clear text passes through a
 * pipe.
 */
int age_encrypt(const struct frame_list *frames, const struct list *recipients, int out,
                struct error *err);

/* Whether `age` is there, and takes these recipients. */
int age_check(const struct list *recipients, struct error *err);
