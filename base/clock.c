#include "base/clock.h"

#include <time.h>

int64_t clock_monotonic_us(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

uint64_t clock_monotonic_ms(void)
{
	return (uint64_t)clock_monotonic_us() / 1000;
}

void clock_sleep_ms(unsigned milliseconds)
{
	struct timespec span = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
	nanosleep(&span, NULL);
}
