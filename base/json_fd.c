/* The part of json.h that passes a value to another process. */
#include "base/fd.h"
#include "base/json.h"

#include <string.h>

int json_to_fd(const cJSON *value)
{
	AUTO_FREE char *text = json_format(value, false);
	return fd_from_memory(text, strlen(text));
}
