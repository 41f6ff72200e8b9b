/* A store is a header with the number of entries, the entries, and a SHA-1 of the password and all
 * that came before. Numbers are big-endian. */
#include "supervisor/workload/keystore.h"

#include <endian.h>
#include <nettle/base64.h>
#include <nettle/sha1.h>
#include <nettle/version.h>
#include <string.h>

#define MAGIC_AND_VERSION "\xfe\xed\xfe\xed\0\0\0\2"
/* The usual password, "changeit" in UTF-16, and the format's fixed salt. */
#define DIGEST_PREFIX "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite"

enum { COUNT_AT = 8, HEADER_SIZE = 12, TRUSTED_CERTIFICATE = 2 };

bool keystore_is_jks(const struct buffer *store)
{
	return store->length >= HEADER_SIZE + SHA1_DIGEST_SIZE &&
	       memcmp(store->data, MAGIC_AND_VERSION, COUNT_AT) == 0;
}

static void add_number(struct buffer *store, uint64_t number, size_t size)
{
	uint64_t big = htobe64(number);
	buffer_add(store, (const char *)&big + sizeof big - size, size);
}

static void add_name(struct buffer *store, const char *name)
{
	add_number(store, strlen(name), sizeof(uint16_t));
	buffer_add_text(store, name);
}

static bool add_entry(struct buffer *store, uint32_t index, const char *base64)
{
	size_t size = BASE64_DECODE_LENGTH(strlen(base64));
	AUTO_FREE uint8_t *der = mem_alloc(size + 1);
	struct base64_decode_ctx decoder;
	base64_decode_init(&decoder);
	if (!base64_decode_update(&decoder, &size, der, strlen(base64), base64))
		return false;
	AUTO_FREE char *alias = mem_format("paddock-%u", index);
	add_number(store, TRUSTED_CERTIFICATE, sizeof(uint32_t));
	add_name(store, alias);
	/* The time at which it was added. */
	add_number(store, 0, sizeof(uint64_t));
	add_name(store, "X.509");
	add_number(store, size, sizeof(uint32_t));
	buffer_add(store, der, size);
	return true;
}

static void add_digest(struct buffer *store)
{
	struct sha1_ctx hash;
	uint8_t digest[SHA1_DIGEST_SIZE];
	sha1_init(&hash);
	sha1_update(&hash, sizeof DIGEST_PREFIX - 1, (const uint8_t *)DIGEST_PREFIX);
	sha1_update(&hash, store->length, (const uint8_t *)store->data);
#if NETTLE_VERSION_MAJOR >= 4
	sha1_digest(&hash, digest);
#else
	sha1_digest(&hash, sizeof digest, digest);
#endif
	buffer_add(store, digest, sizeof digest);
}

void keystore_add(struct buffer *store, const struct list *certificates)
{
	if (store->length) {
		store->length -= SHA1_DIGEST_SIZE;
	} else {
		buffer_add(store, MAGIC_AND_VERSION, COUNT_AT);
		add_number(store, 0, sizeof(uint32_t));
	}
	uint32_t count;
	memcpy(&count, store->data + COUNT_AT, sizeof count);
	count = be32toh(count);
	for (size_t i = 0; i < certificates->count; i++)
		if (add_entry(store, count, certificates->items[i]))
			count++;
	count = htobe32(count);
	memcpy(store->data + COUNT_AT, &count, sizeof count);
	add_digest(store);
}
