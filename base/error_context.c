#include "base/error.h"

#include <stdio.h>

void error_prepend(struct error *err, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO_FREE char *context = mem_vformat(format, args);
	va_end(args);
	AUTO_FREE char *cause = mem_strdup(err->text);
	snprintf(err->text, sizeof err->text, "%s: %s", context, cause);
}
