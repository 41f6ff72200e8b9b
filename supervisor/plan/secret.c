#include "supervisor/plan/secret.h"

#include "base/file.h"
#include "base/units.h"

#include <stdlib.h>
#include <string.h>

int secret_read(const cJSON *source, char **value, struct error *err)
{
	const char *variable = json_text(source, "env", NULL),
		   *file = json_text(source, "file", NULL);
	AUTO_BUFFER struct buffer text = {0};
	if (!variable == !file)
		return error_invalid(err, "give one of \"env\" and \"file\"");
	if (file)
		TRY(file_read_text(file, MIB, &text, err));
	const char *held = file ? buffer_text(&text) : getenv(variable);
	if (!held)
		return error_set(
			err, ENOENT,
			"the variable %s is not set; sudo passes it on only with --preserve-env=%s",
			variable, variable);
	size_t length = strlen(held);
	length -= length && held[length - 1] == '\n';
	length -= length && held[length - 1] == '\r';
	if (!length)
		return error_invalid(err, "%s is empty", file ? file : variable);
	*value = mem_strndup(held, length);
	return 0;
}
