/* Covers: gate/wire/sse.c gate/wire/outline.c gate/api/usage.c
 * gate/api/request.c */
#include "gate/api/request.h"
#include "gate/wire/sse.h"
#include "tests/fuzz/fuzz.h"

static const char ceilings[] = "{\"usd\":1,\"prices\":{\"m\":{\"input\":1,\"output\":4}}}";

static void as_request(const struct outline *outline, const struct buffer *text,
                       enum endpoint endpoint)
{
	AUTO_JSON cJSON *entry = cJSON_Parse("{\"store\":false,\"grant\":[\"background\"]}");
	AUTO_JSON cJSON *limits = text->length % 2 ? cJSON_Parse(ceilings) : NULL;
	struct table none = {0};
	struct request_context context = {entry, endpoint, &(struct budget){limits}, &none, &none};
	struct reservation reservation = {0};
	if (request_check(&context, outline, text->length, &reservation, IGNORED) < 0)
		return;
	AUTO_JSON cJSON *changes = request_changes(&context, outline->value, &reservation);
	AUTO_BUFFER struct buffer changed = {0};
	AUTO_OUTLINE struct outline again = {0};
	buffer_add(&changed, text->data, text->length);
	outline_change(outline, &changed, changes);
	REQUIRE(outline_read(&changed, &again, IGNORED) == 0);
	JSON_EACH (change, changes)
		REQUIRE(json_get(again.value, change->string)->type == change->type);
}

static void as_body(const struct buffer *text, bool streamed)
{
	AUTO_OUTLINE struct outline outline = {0};
	AUTO_JSON cJSON *limits = cJSON_Parse(ceilings);
	if (outline_read(text, &outline, IGNORED) < 0)
		return;
	for (enum endpoint endpoint = 0; endpoint <= ENDPOINT_MESSAGES; endpoint++) {
		struct usage usage = {0};
		usage_take(&usage, endpoint, outline.value, streamed);
		REQUIRE(usage_input(&usage) <= UINT64_C(3000000000000) &&
		        usage_usd(&usage, json_get(limits, "prices.m")) >= 0);
		if (!streamed)
			as_request(&outline, text, endpoint);
	}
}

/* No byte of a stream is lost or changed, however it is cut. */
FUZZ(input)
{
	AUTO(sse_free) struct sse sse = {0};
	AUTO_BUFFER struct buffer joined = {0};
	as_body(input, false);
	for (size_t at = 0; at < input->length;) {
		size_t left = input->length - at;
		at += sse_feed(&sse, input->data + at,
		               left < fuzz_step(input) ? left : fuzz_step(input));
		if (!sse.complete)
			continue;
		buffer_add(&joined, sse.text.data, sse.text.length);
		as_body(&sse.data, true);
	}
	sse_finish(&sse);
	buffer_add(&joined, buffer_text(&sse.text), sse.text.length);
	REQUIRE(fuzz_same(&joined, input));
}
