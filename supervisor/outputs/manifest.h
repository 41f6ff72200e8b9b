#pragma once

#include "base/json.h"

#define MANIFEST_FILE "manifest.json"

enum { MANIFEST_VERSION = 1 };

/* Where the files of a run's result came from. */
cJSON *manifest_make(const cJSON *result);
