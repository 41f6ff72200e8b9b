#include "base/base64.h"

#include "base/mem.h"

#include <stdint.h>

char *base64_encode(const void *data, size_t size)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=";
	const uint8_t *bytes = data;
	char *text = mem_alloc((size + 2) / 3 * 4 + 1), *out = text;
	for (size_t at = 0; at < size; at += 3) {
		uint32_t group = 0;
		for (size_t i = 0; i < 3; i++)
			group = group << 8 | (at + i < size ? bytes[at + i] : 0);
		for (size_t i = 0; i < 4; i++)
			*out++ = digits[at + i <= size ? group >> (18 - 6 * i) & 63 : 64];
	}
	return text;
}
