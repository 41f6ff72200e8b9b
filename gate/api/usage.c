#include "gate/api/usage.h"

#include <string.h>

#define MAX_TOKENS 1e12

/* Leaves `*count` alone unless the reply has a sensible number. */
static bool read_count(const cJSON *object, const char *path, uint64_t *count)
{
	const cJSON *value = json_get(object, path);
	if (!value || !cJSON_IsNumber(value) || value->valuedouble < 0 ||
	    value->valuedouble > MAX_TOKENS)
		return false;
	*count = (uint64_t)value->valuedouble;
	return true;
}

/* OpenAI's input includes what was cached. */
static void take_openai(struct usage *usage, const cJSON *figures, bool chat)
{
	struct usage read = {.known = true, .ended = usage->ended};
	if (!read_count(figures, chat ? "prompt_tokens" : "input_tokens", &read.input) ||
	    !read_count(figures, chat ? "completion_tokens" : "output_tokens", &read.output))
		return;
	read_count(figures,
	           chat ? "prompt_tokens_details.cached_tokens"
	                : "input_tokens_details.cached_tokens",
	           &read.cached);
	read.cached = read.cached < read.input ? read.cached : read.input;
	read.input -= read.cached;
	*usage = read;
}

/* Anthropic's figures are running totals, and the last come with message_delta. */
static void take_anthropic(struct usage *usage, const cJSON *figures, bool final)
{
	read_count(figures, "input_tokens", &usage->input);
	read_count(figures, "cache_read_input_tokens", &usage->cached);
	read_count(figures, "cache_creation_input_tokens", &usage->cache_written);
	if (read_count(figures, "output_tokens", &usage->output) && final)
		usage->known = true;
}

void usage_take(struct usage *usage, enum endpoint endpoint, const cJSON *reply, bool streamed)
{
	static const char *const last_events[] = {"response.completed", "response.incomplete",
	                                          "response.failed", "message_stop", "error"};
	const char *type = json_text(reply, "type", "");
	for (size_t i = 0; i < COUNT_OF(last_events); i++)
		usage->ended |= strcmp(type, last_events[i]) == 0;
	usage->ended |= cJSON_IsObject(json_get(reply, "error"));
	if (endpoint == ENDPOINT_CHAT)
		take_openai(usage, json_get(reply, "usage"), true);
	else if (endpoint == ENDPOINT_RESPONSES && (!streamed || usage->ended))
		take_openai(usage, json_get(reply, streamed ? "response.usage" : "usage"), false);
	else if (endpoint == ENDPOINT_MESSAGES && strcmp(type, "message_start") == 0)
		take_anthropic(usage, json_get(reply, "message.usage"), false);
	else if (endpoint == ENDPOINT_MESSAGES)
		take_anthropic(usage, json_get(reply, "usage"), true);
}

uint64_t usage_input(const struct usage *usage)
{
	return usage->input + usage->cached + usage->cache_written;
}

static double price_of(const cJSON *price, const char *kind)
{
	return json_number(price, json_get(price, kind) ? kind : "input") / 1e6;
}

double usage_usd(const struct usage *usage, const cJSON *price)
{
	return (double)usage->input * price_of(price, "input") +
	       (double)usage->cached * price_of(price, "cached_input") +
	       (double)usage->cache_written * price_of(price, "cache_write") +
	       (double)usage->output * price_of(price, "output");
}
