/* The part of clock.h that tells the date. */
#include "base/clock.h"

#include <stdio.h>
#include <time.h>

struct timestamp clock_timestamp(void)
{
	struct timespec now;
	struct tm parts;
	struct timestamp out;
	clock_gettime(CLOCK_REALTIME, &now);
	gmtime_r(&now.tv_sec, &parts);
	size_t used = strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%S", &parts);
	snprintf(out.text + used, sizeof out.text - used, ".%03ldZ", now.tv_nsec / 1000000);
	return out;
}

int64_t clock_realtime_us(void)
{
	struct timespec now;
	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}
