#include "base/buffer.h"

#include <stdlib.h>
#include <string.h>

char *buffer_reserve(struct buffer *buffer, size_t size)
{
	if (buffer->capacity - buffer->length <= size) {
		size_t needed = buffer->length + size + 1;
		buffer->capacity = needed > buffer->capacity * 2 ? needed : buffer->capacity * 2;
		buffer->data = mem_resize(buffer->data, buffer->capacity, 1);
		buffer->data[buffer->length] = '\0';
	}
	return buffer->data + buffer->length;
}

void buffer_commit(struct buffer *buffer, size_t size)
{
	buffer->length += size;
	buffer->data[buffer->length] = '\0';
}

void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
	char *room = buffer_reserve(buffer, size);
	if (size)
		memcpy(room, data, size);
	buffer_commit(buffer, size);
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO_FREE char *text = mem_vformat(format, args);
	va_end(args);
	buffer_add_text(buffer, text);
}

const char *buffer_text(const struct buffer *buffer)
{
	return buffer->data ? buffer->data : "";
}

char *buffer_take(struct buffer *buffer)
{
	char *text = buffer->data ? buffer->data : mem_strdup("");
	*buffer = (struct buffer){0};
	return text;
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){0};
}
