/* Linked into the build for fault injection. The first allocation from each chain of callers, the
 * libraries' included, announces itself with a system call that does not exist. It fails if
 * tests/tools/inject.c makes that call give ENOMEM. */
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>
#include <unwind.h>

enum { ANNOUNCEMENT = 1000, CALLERS = 7, PLACES = 1 << 16 };

void *real_malloc(size_t size) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *real_realloc(void *old, size_t size) __asm__("__libc_realloc");

struct chain {
	uint64_t hash;
	int length;
};

static _Unwind_Reason_Code add_caller(struct _Unwind_Context *frame, void *argument)
{
	struct chain *chain = argument;
	chain->hash = (chain->hash ^ _Unwind_GetIP(frame)) * 0x9e3779b97f4a7c15;
	return ++chain->length > CALLERS ? _URC_END_OF_STACK : _URC_NO_REASON;
}

static bool fails(void)
{
	static uint64_t seen[PLACES];
	struct chain chain = {0};
	_Unwind_Backtrace(add_caller, &chain);
	size_t place = (chain.hash >> 40) % PLACES;
	while (seen[place] && seen[place] != chain.hash)
		place = (place + 1) % PLACES;
	if (seen[place])
		return false;
	seen[place] = chain.hash;
	int before = errno;
	if (syscall(ANNOUNCEMENT) < 0 && errno == ENOMEM)
		return true;
	errno = before;
	return false;
}

void *malloc(size_t size)
{
	return fails() ? NULL : real_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
	return fails() ? NULL : real_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
	return fails() ? NULL : real_realloc(ptr, size);
}
