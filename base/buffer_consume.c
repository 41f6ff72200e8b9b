#include "base/buffer.h"

#include <string.h>

void buffer_consume(struct buffer *buffer, size_t size)
{
	if (!size)
		return;
	buffer->length -= size;
	memmove(buffer->data, buffer->data + size, buffer->length + 1);
}
