/* Allocation. Running out of memory ends the process with status 125; the kernel then takes the
 * run down, so no caller has a failure to handle. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define UNUSED __attribute__((unused))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define AUTO(release) __attribute__((cleanup(release), unused))
#define AUTO_FREE AUTO(mem_release)

/* Visits each item of a struct that has `items` and `count`. */
#define EACH(item, array) \
	for (typeof (&*(array).items)(item) = (array).items; \
	     (item) && (item) < (array).items + (array).count; (item)++)

/* Exit status of a refusal or failure of Paddock itself. */
enum { EXIT_REFUSED = 125 };

/* Returns `pointer`, or ends the process if it is NULL. */
__attribute__((returns_nonnull)) void *mem_check(void *pointer);

/* Zeroed memory. */
__attribute__((returns_nonnull)) void *mem_alloc(size_t size);
__attribute__((returns_nonnull)) void *mem_resize(void *array, size_t count, size_t item_size);
/* A buffer for reading files in bulk. On AMD's processors, the kernel copies to a buffer that is
 * not aligned like the page cache at a fraction of its speed. */
__attribute__((returns_nonnull)) void *mem_alloc_aligned(size_t size);
__attribute__((returns_nonnull)) char *mem_strdup(const char *text);
__attribute__((returns_nonnull)) char *mem_strndup(const char *text, size_t length);
__attribute__((returns_nonnull)) PRINTF_LIKE(1, 2) char *mem_format(const char *format, ...);
__attribute__((returns_nonnull))
PRINTF_LIKE(1, 0) char *mem_vformat(const char *format, va_list args);

/* Frees the pointer stored at `slot` and clears it. */
void mem_release(void *slot);

/* Returns the pointer stored at `slot` and clears it, to move it out of an AUTO variable. */
void *mem_take(void *slot);
