#include "gate/wire/dns.h"

#include "base/reader.h"

#include <string.h>

enum { HEADER_SIZE = 12, MAX_LABEL_LENGTH = 63, CLASS_INTERNET = 1, TTL_S = 60 };

enum {
	FLAG_RESPONSE = 0x8000,
	FLAG_OPCODE = 0x7800,
	FLAG_AUTHORITATIVE = 0x0400,
	FLAG_RECURSION_DESIRED = 0x0100,
	FLAG_RECURSION_AVAILABLE = 0x0080,
};

/* A dot inside a label would make two questions read as one name. */
static enum dns_code read_name(struct reader *input, struct hostname *name)
{
	char text[HOSTNAME_MAX_LENGTH + 1];
	size_t length = 0;
	bool dotted = false;
	for (struct reader label; (label = reader_take_counted(input, 1)).left;) {
		if (label.left > MAX_LABEL_LENGTH || length + label.left >= sizeof text)
			return DNS_MALFORMED;
		dotted |= memchr(label.at, '.', label.left) != NULL;
		memcpy(text + length, label.at, label.left);
		length += label.left;
		text[length++] = '.';
	}
	return !dotted && hostname_parse(text, length, name) && !name->is_address
	               ? DNS_OK
	               : DNS_NO_SUCH_NAME;
}

enum dns_code dns_read_query(const void *data, size_t size, struct dns_query *query)
{
	struct reader input = reader_of(data, size);
	*query = (struct dns_query){.bytes = data};
	reader_take(&input, 2);
	uint32_t flags = reader_number(&input, 2), questions = reader_number(&input, 2);
	reader_take(&input, 6);
	if (input.failed || (flags & FLAG_RESPONSE))
		return DNS_MALFORMED;
	query->size = HEADER_SIZE;
	enum dns_code code = read_name(&input, &query->name);
	query->type = (uint16_t)reader_number(&input, 2);
	if (reader_number(&input, 2) != CLASS_INTERNET || code == DNS_MALFORMED || questions != 1 ||
	    (flags & FLAG_OPCODE))
		return DNS_MALFORMED;
	query->size = size - input.left;
	return code;
}

static uint8_t *put_16_bit_words(uint8_t *at, const uint32_t *words, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		*at++ = (uint8_t)(words[i] >> 8);
		*at++ = (uint8_t)words[i];
	}
	return at;
}

size_t dns_write_answer(const struct dns_query *query, enum dns_code code, uint32_t address,
                        uint8_t answer[DNS_MAX_ANSWER_SIZE])
{
	if (!query->size)
		return 0;
	uint32_t flags = FLAG_RESPONSE | FLAG_AUTHORITATIVE | FLAG_RECURSION_AVAILABLE | code |
	                 ((uint32_t)query->bytes[2] << 8 & (FLAG_OPCODE | FLAG_RECURSION_DESIRED));
	/* After the id: the flags, and the counts of questions, answers and two unused sections. */
	const uint32_t header[] = {flags, query->size > HEADER_SIZE, address != 0, 0, 0};
	/* A pointer to the question's name, type, class, TTL (two words), length and address. */
	const uint32_t record[] = {0xc000 | HEADER_SIZE, DNS_TYPE_A, CLASS_INTERNET, 0, TTL_S, 4,
	                           address >> 16,        address};
	memcpy(answer, query->bytes, query->size);
	put_16_bit_words(answer + 2, header, COUNT_OF(header));
	return (size_t)(put_16_bit_words(answer + query->size, record,
	                                 address ? COUNT_OF(record) : 0) -
	                answer);
}
