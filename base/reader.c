#include "base/reader.h"

struct reader reader_of(const void *data, size_t size)
{
	return (struct reader){data, size};
}

struct reader reader_take(struct reader *reader, size_t size)
{
	if (reader->failed || size > reader->left)
		return *reader = (struct reader){reader->at, 0, true};
	struct reader part = {reader->at, size};
	if (size) {
		reader->at += size;
		reader->left -= size;
	}
	return part;
}

uint32_t reader_number(struct reader *reader, size_t size)
{
	struct reader part = reader_take(reader, size);
	uint32_t number = 0;
	for (size_t i = 0; i < part.left; i++)
		number = number << 8 | part.at[i];
	return number;
}

struct reader reader_take_counted(struct reader *reader, size_t length_size)
{
	return reader_take(reader, reader_number(reader, length_size));
}
