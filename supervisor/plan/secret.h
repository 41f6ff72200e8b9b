#pragma once

#include "base/json.h"

/* Reads the value that {"env": NAME} or {"file": PATH} names, without a final line ending. */
int secret_read(const cJSON *source, char **value, struct error *err);
