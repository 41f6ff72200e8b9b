#include "supervisor/record/traffic.h"

#include "base/text.h"
#include "policy/rules/rule.h"

#include <string.h>

enum {
	MAX_LINES = GATE_MAX_ALLOWED_LINES + GATE_MAX_BLOCKED_LINES + DENIAL_REASONS,
	MAX_NAMED = 5
};

static bool is_valid(const struct traffic *traffic, const struct message *message)
{
	const int64_t *number = message->number;
	AUTO_FREE char *escaped = text_escape(message->text);
	for (size_t i = 0; i < COUNT_OF(message->number); i++)
		if (number[i] < 0)
			return false;
	int64_t scheme = number[TRAFFIC_SCHEME];
	bool has_several_schemes = scheme & (scheme - 1);
	return (size_t)number[TRAFFIC_LINE] <= traffic->count && number[TRAFFIC_LINE] < MAX_LINES &&
	       number[TRAFFIC_PORT] <= UINT16_MAX && number[TRAFFIC_DENIAL] < DENIAL_REASONS &&
	       scheme <= SCHEME_ANY && !(number[TRAFFIC_DENIAL] && has_several_schemes) &&
	       strcmp(escaped, message->text) == 0;
}

static struct traffic_line make_line(const struct traffic *traffic, const struct message *message)
{
	const char *space = strchrnul(message->text, ' ');
	struct traffic_line line = {
		.host = mem_strndup(message->text, (size_t)(space - message->text)),
		.detail = mem_strdup(*space ? space + 1 : ""),
		.port = (uint16_t)message->number[TRAFFIC_PORT],
		.denial = (enum denial_reason)message->number[TRAFFIC_DENIAL],
		.scheme = (unsigned)message->number[TRAFFIC_SCHEME]};
	line.is_background = line.denial && traffic->browser_task &&
	                     is_browser_background_host(line.host) &&
	                     !strstr(traffic->browser_task, line.host);
	return line;
}

bool traffic_take(struct traffic *traffic, const struct message *message)
{
	const int64_t *number = message->number;
	if (!is_valid(traffic, message))
		return false;
	if ((size_t)number[TRAFFIC_LINE] == traffic->count) {
		traffic->lines =
			mem_resize(traffic->lines, traffic->count + 1, sizeof *traffic->lines);
		traffic->lines[traffic->count++] = make_line(traffic, message);
	}
	struct traffic_line *line = &traffic->lines[number[TRAFFIC_LINE]];
	line->scheme = line->denial ? line->scheme : (unsigned)number[TRAFFIC_SCHEME];
	line->count = (uint64_t)number[TRAFFIC_COUNT];
	line->bytes_out = (uint64_t)number[TRAFFIC_BYTES_OUT];
	line->bytes_in = (uint64_t)number[TRAFFIC_BYTES_IN];
	return true;
}

const char *traffic_kind(const struct traffic_line *line)
{
	return !line->denial                   ? "allowed"
	       : denial_is_block(line->denial) ? "blocked"
	                                       : "unreachable";
}

static bool is_lookup(const struct traffic_line *line)
{
	return !line->port && *line->detail;
}

static char *remedy_of(const struct traffic_line *line)
{
	if (is_lookup(line) && line->denial == DENIAL_UNRESOLVED)
		return mem_strdup("the host's name servers gave no answer");
	if (is_lookup(line) && line->denial == DENIAL_UPSTREAM_PROXY)
		return mem_strdup("the upstream proxy cannot carry it");
	char *explained = is_lookup(line) ? NULL : denial_explain(line->denial, line->detail);
	return explained ? explained
	                 : denial_remedy(line->denial, line->host, line->port, line->scheme);
}

char *traffic_explain(const struct traffic_line *line)
{
	AUTO_FREE char *remedy = remedy_of(line);
	return is_lookup(line) ? mem_format("%s look-up: %s", line->detail, remedy)
	                       : mem_take(&remedy);
}

static void identify_detail(const struct traffic_line *line, cJSON *entry)
{
	const char *space = strchr(line->detail, ' ');
	if (is_lookup(line)) {
		json_set_text(entry, "record_type", line->detail);
	} else if (space && (line->denial == DENIAL_REQUEST || line->denial == DENIAL_UNAPPROVED)) {
		AUTO_FREE char *method = mem_strndup(line->detail, (size_t)(space - line->detail));
		AUTO_FREE char *path = mem_strndup(space + 1, strcspn(space + 1, " "));
		json_set_text(entry, "method", method);
		json_set_text(entry, "path", path);
	}
}

cJSON *traffic_identify(const struct traffic_line *line)
{
	cJSON *entry = cJSON_CreateObject();
	json_set_text(entry, "host", line->host);
	json_set_count(entry, "port", line->port);
	if (line->denial)
		json_set_text(entry, "why", denial_name(line->denial));
	identify_detail(line, entry);
	AUTO_FREE char *remedy = line->denial ? remedy_of(line) : NULL;
	if (remedy)
		json_set_text(entry, "remedy", remedy);
	if (line->is_background)
		json_set_flag(entry, "background", true);
	return entry;
}

void traffic_store(const struct traffic *traffic, cJSON *network)
{
	for (size_t i = 0; i < traffic->count; i++) {
		const struct traffic_line *line = &traffic->lines[i];
		cJSON *entry = traffic_identify(line);
		json_set_count(entry, line->denial ? "count" : "connections", line->count);
		if (!line->denial) {
			json_set_count(entry, "bytes_in", line->bytes_in);
			json_set_count(entry, "bytes_out", line->bytes_out);
		}
		cJSON_AddItemToArray(json_get(network, traffic_kind(line)), entry);
	}
}

static void describe(const struct traffic *traffic, bool blocks, struct list *phrases)
{
	AUTO_LIST struct list named = {0};
	size_t more = 0;
	for (size_t i = 0; i < traffic->count; i++) {
		const struct traffic_line *line = &traffic->lines[i];
		if (!line->denial || denial_is_block(line->denial) != blocks || line->is_background)
			continue;
		AUTO_FREE char *cause = traffic_explain(line);
		AUTO_FREE char *phrase = mem_format("%s (%s)", line->host, cause);
		if (named.count == MAX_NAMED)
			more++;
		else if (!list_has(&named, phrase))
			list_add(&named, phrase);
	}
	if (more)
		list_format(&named, "and %zu more in the result", more);
	AUTO_FREE char *all = list_join(&named, ", ");
	if (named.count)
		list_format(phrases, "%s %s", blocks ? "blocked" : "could not reach", all);
}

void traffic_describe(const struct traffic *traffic, struct list *phrases)
{
	describe(traffic, true, phrases);
	describe(traffic, false, phrases);
}

struct list traffic_rules(const struct traffic *traffic)
{
	struct list rules = {0};
	for (size_t i = 0; i < traffic->count; i++)
		for (unsigned scheme = SCHEME_TLS; scheme <= SCHEME_TCP; scheme <<= 1) {
			const struct traffic_line *line = &traffic->lines[i];
			struct rule rule = {
				.scope = RULE_HOST, .scheme = scheme, .port = line->port};
			if (line->denial || !(line->scheme & scheme) ||
			    !hostname_parse(line->host, strlen(line->host), &rule.host))
				continue;
			rule.port = scheme == SCHEME_TLS && rule.port == PORT_TLS ? 0 : rule.port;
			AUTO_FREE char *text = rule_format(&rule);
			/* A host that was looked up and then dialled has two lines. */
			if (!list_has(&rules, text))
				list_add(&rules, text);
		}
	return rules;
}

void traffic_free(struct traffic *traffic)
{
	while (traffic->count) {
		struct traffic_line *line = &traffic->lines[--traffic->count];
		mem_release(&line->host);
		mem_release(&line->detail);
	}
	mem_release(&traffic->lines);
	mem_release(&traffic->browser_task);
}
