#include "gate/http/summary.h"

#include "base/text.h"
#include "policy/rules/requests.h"

#include <string.h>
#include <sys/param.h>

#define JSON_SPACE " \t\r\n"
#define JSON_PUNCTUATION "{}[],:"

static bool type_ends_with(const struct http_message *request, const char *ending)
{
	const char *header = http_header(request, "content-type");
	size_t length = header ? strcspn(header, "; \t") : 0;
	return header && length >= strlen(ending) &&
	       strncasecmp(header + length - strlen(ending), ending, strlen(ending)) == 0;
}

/* Adds `text` with each backslash doubled, and each of the characters `encoded` as %XX. */
static void add_quoted(struct buffer *out, const char *text, const char *encoded)
{
	for (; *text; text++)
		if (strchr(encoded, *text))
			buffer_format(out, "%%%02X", *text);
		else
			buffer_add(out, *text == '\\' ? "\\\\" : text, *text == '\\' ? 2 : 1);
}

/* A card number is recognised only once it is decoded. */
static void add_form_part(struct buffer *out, char *part, struct redactor *redactor)
{
	for (char *at = part; (at = strchr(at, '+'));)
		*at = ' ';
	AUTO_FREE char *decoded = requests_decode(part);
	AUTO_FREE char *clean = redact_text(redactor, decoded);
	add_quoted(out, clean, "&=%{");
}

static void add_form(struct buffer *out, char *body, struct redactor *redactor)
{
	for (char *value; (value = strsep(&body, "&"));) {
		add_form_part(out, strsep(&value, "="), redactor);
		if (value) {
			buffer_add_text(out, "=");
			add_form_part(out, value, redactor);
		}
		if (body)
			buffer_add_text(out, "&");
	}
}

static void add_json(struct buffer *out, const char *body)
{
	bool in_string = false, follows_punctuation = true;
	while (*body) {
		size_t space = in_string ? 0 : strspn(body, JSON_SPACE);
		size_t size = space ? space : in_string && body[0] == '\\' && body[1] ? 2 : 1;
		/* strchr also finds the NUL that ends the body. */
		if (!space || !(follows_punctuation || strchr(JSON_PUNCTUATION, body[space])))
			buffer_add(out, body, size);
		in_string ^= *body == '"';
		follows_punctuation = strchr(JSON_PUNCTUATION, *body);
		body += size;
	}
}

char *summary_of_request(const struct exchange *exchange, const char *method)
{
	const struct connection *connection = exchange->connection;
	const struct http_message *request = &exchange->request;
	struct redactor *redactor = &connection->gate->ledger.redactor;
	struct buffer out = {0};
	size_t size = request->body.length;
	buffer_format(&out, "%s %s://%s%s", method, connection->client.tls ? "https" : "http",
	              http_header(request, "host"), exchange->path);
	if (!size)
		return buffer_take(&out);
	buffer_format(&out, " with %zu bytes: ", size);
	AUTO_FREE char *sample =
		text_repair(buffer_text(&request->body), MIN(size, SUMMARY_BODY_SAMPLE));
	/* Quoting would hide a secret from the redactor, so that comes first. */
	AUTO_FREE char *body = redact_text(redactor, sample);
	bool says_form = type_ends_with(request, "/x-www-form-urlencoded");
	if (says_form && *body != '{')
		add_form(&out, body, redactor);
	else if (says_form || type_ends_with(request, "/json") || type_ends_with(request, "+json"))
		add_json(&out, body);
	else
		add_quoted(&out, body, "");
	if (size > SUMMARY_BODY_SAMPLE)
		buffer_add_text(&out, GATE_QUESTION_CUT);
	return buffer_take(&out);
}
