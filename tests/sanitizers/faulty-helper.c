/* Stands in for a helper, to show that a sanitizer's report from one reaches the tests. It confines
 * itself as a helper does, and then reads past a buffer or, with OVERFLOW, overflows an int. */
#include "helpers/common/confine.h"

#include <limits.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	struct error err;
	AUTO_JSON cJSON *settings = NULL;
	if (confine_self(argv, NULL, 0, &settings, &err) < 0)
		return 1;
#ifdef OVERFLOW
	volatile int largest = INT_MAX;
	return largest + argc;
#else
	AUTO_FREE char *bytes = mem_alloc((size_t)argc);
	return bytes[argc];
#endif
}
