/* Checks a file's type by its first bytes. Each check returns why the file fails, or NULL. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

#include <magic.h>

enum { CONTENT_SAMPLE = 1 << 20 };

/* Loads libmagic's database. Call this before the collector confines itself. */
int content_open(magic_t *magic, struct error *err);

/* `types` is a list of MIME types, whose second part may be a star. */
char *content_check_type(magic_t magic, const struct buffer *sample, const cJSON *types);

/* A format that has a signature must have it, and a data file may not be a web page. */
char *content_check_name(magic_t magic, const struct buffer *sample, const char *path);
