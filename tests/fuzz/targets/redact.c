/* Covers: policy/redact/redactor.c policy/redact/scan.c policy/redact/shapes.c
 * policy/redact/stream.c */
#include "policy/redact/redact.h"
#include "tests/fuzz/fuzz.h"

#define SECRET "open sesame"

static struct buffer in_pieces(struct redactor *redactor, const struct buffer *text, size_t step)
{
	AUTO(redact_stream_free) struct redact_stream stream = {redactor};
	struct buffer out = {0};
	for (size_t at = 0; at < text->length; at += step)
		redact_feed(&stream, text->data + at,
		            step < text->length - at ? step : text->length - at, false, &out);
	redact_feed(&stream, "", 0, true, &out);
	return out;
}

FUZZ(input)
{
	AUTO_REDACTOR struct redactor redactor = {0};
	AUTO_JSON cJSON *settings = cJSON_Parse(
		"{\"values\":[\"" SECRET
		"\",\"sesame seeds\",\"a\\\"b/c\\nsecond line\"],\"patterns\":[\"ACME-\\\\d+\"]}");
	REQUIRE(redactor_load(&redactor, settings, IGNORED) == 0);
	AUTO_BUFFER struct buffer whole = in_pieces(&redactor, input, input->length);
	AUTO_BUFFER struct buffer pieces = in_pieces(&redactor, input, fuzz_step(input));
	REQUIRE(fuzz_same(&whole, &pieces));
	REQUIRE(!memmem(buffer_text(&whole), whole.length, SECRET, strlen(SECRET)));
	AUTO_JSON cJSON *value = NULL;
	if (json_parse(buffer_text(input), &value, IGNORED) < 0)
		return;
	redact_json(&redactor, value);
	AUTO_FREE char *text = json_format(value, false);
	REQUIRE(!strstr(text, SECRET));
}
