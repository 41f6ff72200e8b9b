#include "policy/rules/hostname.h"

#include "policy/rules/address.h"

#include <ctype.h>
#include <idn2.h>
#include <libpsl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_LABEL_LENGTH = 63 };

/* Some resolvers and proxies read "127.1" or "0x7f000001" as an address. */
static bool ends_in_number(const char *name)
{
	const char *dot = strrchr(name, '.');
	const char *label = dot ? dot + 1 : name;
	if (label[0] == '0' && label[1] == 'x')
		return !label[2 + strspn(label + 2, "0123456789abcdef")];
	return !label[strspn(label, "0123456789")];
}

static bool normalise_name(char *name)
{
	size_t label = 0;
	for (char *at = name; *at; at++) {
		*at = (char)tolower((unsigned char)*at);
		if (*at == '.' ? !label : !isalnum((unsigned char)*at) && *at != '-' && *at != '_')
			return false;
		label = *at == '.' ? 0 : label + 1;
		if (label > MAX_LABEL_LENGTH)
			return false;
	}
	return label && name[0] != '-' && !ends_in_number(name);
}

bool hostname_parse(const char *text, size_t size, struct hostname *host)
{
	*host = (struct hostname){0};
	size -= size && text[size - 1] == '.';
	if (!size || size > HOSTNAME_MAX_LENGTH || memchr(text, '\0', size))
		return false;
	memcpy(host->text, text, size);
	struct address address;
	host->is_address = address_parse(host->text, &address);
	if (host->is_address)
		snprintf(host->text, sizeof host->text, address.family == AF_INET6 ? "[%s]" : "%s",
		         address_format(&address).text);
	return host->is_address || normalise_name(host->text);
}

bool hostname_parse_target(const char *text, size_t size, uint16_t default_port,
                           struct target *target)
{
	const char *bracket = size && text[0] == '[' ? memchr(text, ']', size) : NULL;
	const char *from = bracket ? bracket : text, *end = text + size;
	const char *colon = memchr(from, ':', (size_t)(end - from));
	unsigned port = colon ? 0 : default_port;
	for (const char *at = colon ? colon + 1 : end; at < end; at++) {
		port = port * 10 + (unsigned)(*at - '0');
		if (!isdigit((unsigned char)*at) || port > UINT16_MAX)
			return false;
	}
	target->port = (uint16_t)port;
	return (port || !colon) &&
	       hostname_parse(text, (size_t)((colon ? colon : end) - text), &target->host);
}

static bool is_ascii(const char *text)
{
	while (*text && !(*text & 0x80))
		text++;
	return !*text;
}

int hostname_read(const char *text, struct hostname *host, struct error *err)
{
	AUTO_FREE char *encoded = NULL;
	if (!is_ascii(text))
		idn2_to_ascii_8z(text, &encoded, IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL);
	const char *name = encoded ? encoded : text;
	if (!hostname_parse(name, strlen(name), host))
		return error_invalid(err, "\"%.260s\" is not a host name or address", text);
	return 0;
}

bool hostname_equal(const struct hostname *one, const struct hostname *other)
{
	return strcmp(one->text, other->text) == 0;
}

int hostname_is_public_suffix(const struct hostname *host, bool *is_suffix, struct error *err)
{
	if (!psl_builtin())
		return error_set(err, ENOTSUP,
		                 "this libpsl was built without the public suffix list");
	/* A company's own top-level name, such as "internal", is on no list and is nobody else's.
	 */
	*is_suffix = psl_is_public_suffix2(psl_builtin(), host->text,
	                                   PSL_TYPE_ANY | PSL_TYPE_NO_STAR_RULE);
	return 0;
}

const char *hostname_registrable(const struct hostname *host)
{
	const char *found = psl_registrable_domain(psl_builtin(), host->text);
	return found ? found : host->text;
}

bool hostname_is_within(const char *name, const char *domain)
{
	size_t length = strlen(name), wanted = strlen(domain);
	return length >= wanted && strcmp(name + length - wanted, domain) == 0 &&
	       (length == wanted || name[length - wanted - 1] == '.');
}
