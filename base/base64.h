#pragma once

#include <stddef.h>

char *base64_encode(const void *data, size_t size);
