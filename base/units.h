/* Sizes, times and numbers as people write them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

struct units_text {
	char text[32];
};

/* "2g", "2GiB", "1.5 GB" or a number of bytes. Units are powers of 1024. */
bool units_parse_size(const char *text, uint64_t *bytes);

/* "90s", "1h30m", "250ms", "2 minutes" or a number of seconds. */
bool units_parse_time(const char *text, uint64_t *milliseconds);

/* Digits with an optional fraction, and nothing else. */
bool units_parse_number(const char *text, double *number);

struct units_text units_size_text(uint64_t bytes);
struct units_text units_time_text(uint64_t milliseconds);
