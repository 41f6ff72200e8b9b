/* A cgroup's control files. */
#pragma once

#include "base/error.h"
#include "base/list.h"

#include <stdint.h>

enum { CONTROL_CPU_PERIOD_US = 100000 };

bool control_exists(const char *directory, const char *name);

/* Returns a negative errno and leaves errno set as well. */
int control_write(const char *directory, const char *name, const char *text);

/* The words of a file; none if it does not exist. */
int control_read(const char *directory, const char *name, struct list *words, struct error *err);

/* The same, and none if it cannot be read. Not for a file that decides what a run may do. */
struct list control_words(const char *directory, const char *name);

/* The number after the word `key`, or the first word if `key` is NULL; 0 if there is none. */
uint64_t control_number(const char *directory, const char *name, const char *key);

/* Writes a limit and reads it back. */
int control_set(const char *directory, const char *name, uint64_t value, struct error *err);
