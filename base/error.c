#include "base/error.h"

#include <stdio.h>
#include <string.h>

void error_fill(struct error *err, int code, const char *format, ...)
{
	err->code = code ? code : errno;
	va_list args;
	va_start(args, format);
	vsnprintf(err->text, sizeof err->text, format, args);
	va_end(args);
	if (!code) {
		size_t used = strlen(err->text);
		snprintf(err->text + used, sizeof err->text - used, ": %s", strerror(err->code));
	}
}

void error_append(struct error *err, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO_FREE char *remedy = mem_vformat(format, args);
	va_end(args);
	size_t used = strlen(err->text);
	snprintf(err->text + used, sizeof err->text - used, "; %s", remedy);
}
