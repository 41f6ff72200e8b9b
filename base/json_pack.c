#include "base/json_pack.h"

void json_pack(struct pack *pack, cJSON **value)
{
	AUTO_FREE char *text = *value && !pack->is_received ? json_format(*value, false) : NULL;
	pack_text(pack, &text);
	if (!pack->is_received)
		return;
	json_release(value);
	pack->failed |= text && json_parse(text, value, &(struct error){0}) < 0;
}
