#include "gate/wire/hello.h"

#include "base/reader.h"

enum { CLIENT_HELLO = 1, VERSION_MAJOR = 3, MESSAGE_HEAD = 4, RANDOM_SIZE = 32, SERVER_NAME = 0 };

static bool read_name(struct reader extension, struct hostname *name)
{
	struct reader names = reader_take_counted(&extension, 2);
	uint32_t type = reader_number(&names, 1);
	struct reader text = reader_take_counted(&names, 2);
	return !text.failed && !type && !names.left && !extension.left &&
	       hostname_parse((const char *)text.at, text.left, name);
}

/* A second name is refused, since the site might heed the one that we did not check. */
static enum hello_status read_body(struct reader body, struct hostname *name)
{
	/* Skip the version and random bytes, session id, cipher suites and compression methods. */
	reader_take(&body, 2 + RANDOM_SIZE);
	reader_take_counted(&body, 1);
	reader_take_counted(&body, 2);
	reader_take_counted(&body, 1);
	struct reader extensions = body.left ? reader_take_counted(&body, 2) : body;
	bool named = false;
	while (extensions.left) {
		uint32_t type = reader_number(&extensions, 2);
		struct reader extension = reader_take_counted(&extensions, 2);
		if (type != SERVER_NAME)
			continue;
		if (named || !read_name(extension, name))
			return HELLO_MALFORMED;
		named = true;
	}
	if (extensions.failed || body.left)
		return HELLO_MALFORMED;
	return named ? HELLO_NAMED : HELLO_UNNAMED;
}

static enum hello_status read_message(struct hello *hello)
{
	struct reader message = reader_of(hello->message.data, hello->message.length);
	if (message.left < MESSAGE_HEAD)
		return HELLO_INCOMPLETE;
	uint32_t type = reader_number(&message, 1), size = reader_number(&message, 3);
	/* Nothing may share a record with the ClientHello. */
	if (type != CLIENT_HELLO || size > HELLO_MAX_SIZE || message.left > size)
		return HELLO_MALFORMED;
	return message.left < size ? HELLO_INCOMPLETE : read_body(message, &hello->name);
}

enum hello_status hello_read(struct hello *hello, const void *data, size_t size)
{
	struct reader input = reader_of(data, size);
	reader_take(&input, hello->consumed);
	while (input.left) {
		if (reader_number(&input, 1) != HELLO_RECORD_TYPE)
			return HELLO_MALFORMED;
		uint32_t version = reader_number(&input, 2), length = reader_number(&input, 2);
		if (!input.failed &&
		    (version >> 8 != VERSION_MAJOR || !length || length > HELLO_MAX_SIZE))
			return HELLO_MALFORMED;
		struct reader record = reader_take(&input, length);
		if (record.failed)
			break;
		hello->consumed = size - input.left;
		buffer_add(&hello->message, record.at, record.left);
		enum hello_status status = read_message(hello);
		if (status != HELLO_INCOMPLETE)
			return status;
	}
	return HELLO_INCOMPLETE;
}

void hello_free(struct hello *hello)
{
	buffer_free(&hello->message);
}
