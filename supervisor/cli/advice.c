#include "supervisor/cli/advice.h"

#include "base/buffer.h"
#include "supervisor/cli/request.h"

#include <string.h>

static char *reword(const char *text, const struct option *own, bool as_keys)
{
	struct buffer out = {0};
	for (const char *dashes; (dashes = strstr(text, "--"));) {
		size_t length = strspn(dashes + 2, "abcdefghijklmnopqrstuvwxyz-");
		AUTO_FREE char *name = mem_strndup(dashes + 2, length);
		const struct option *option =
			options_find(own, name) ? NULL : options_find(REQUEST_RUN_OPTIONS, name);
		buffer_add(&out, text, (size_t)(dashes - text));
		if (!option)
			buffer_format(&out, "--%s", name);
		else if (as_keys && option->key)
			buffer_add_text(&out, option->key);
		else
			buffer_format(&out, "`paddock run --%s`", name);
		text = dashes + 2 + length;
	}
	buffer_add_text(&out, text);
	return buffer_take(&out);
}

char *advice_as_keys(const char *text, const struct option *own)
{
	return reword(text, own, true);
}

char *advice_for_run(const char *text, const struct option *own)
{
	return reword(text, own, false);
}
