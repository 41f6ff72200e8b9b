/* manifest.json, which is published with a run's files. */
#pragma once

#include "base/json.h"
#include "protocol/collector.h"

enum { MANIFEST_VERSION = 1 };

/* Where the files of a run's result came from. */
cJSON *manifest_make(const cJSON *result);
