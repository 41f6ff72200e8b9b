#include "supervisor/plan/keys.h"

#include "base/fd.h"
#include "base/redact/redact.h"
#include "base/text.h"
#include "netns/gate/rules/rule.h"
#include "supervisor/errand.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define STAND_IN_PREFIX "paddock-"

enum { MOST_APIS = 16, MINTING_MS = 60000, LONGEST_KEY = 16384 };

static const struct {
	const char *variable, *host, *kind;
} known_keys[] = {
	{"OPENAI_API_KEY", "api.openai.com", "openai"},
	{"ANTHROPIC_API_KEY", "api.anthropic.com", "anthropic"},
	{"AZURE_OPENAI_API_KEY", "NAME.openai.azure.com", "openai"},
	{"OPENROUTER_API_KEY", "openrouter.ai", "openai"},
};

static int mint(const cJSON *source, char **key, struct error *err)
{
	struct child child = CHILD_NONE;
	AUTO_BUFFER struct buffer text = {0};
	TRY(errand_check(source, err));
	TRY(errand_start(source, "", &child, err));
	/* A key fits the pipe, so the command can exit before it is read. */
	bool ended = fd_wait(child.pidfd, POLLIN, MINTING_MS) == 0;
	ssize_t size = fd_wait(child.channel, POLLIN, 0) == 0
	                       ? read(child.channel, buffer_reserve(&text, LONGEST_KEY + 1),
	                              LONGEST_KEY + 1)
	                       : 0;
	if (errand_finish(&child) != 0)
		return error_set(err, EIO,
		                 ended ? "its command failed"
		                       : "its command took more than a minute");
	*key = mem_strndup(buffer_text(&text), size > 0 ? (size_t)size : 0);
	return 0;
}

static int read_key(const cJSON *source, char **key, struct error *err)
{
	AUTO_FREE char *text = NULL;
	bool minted = json_get(source, "command");
	if (minted &&
	    (json_get(source, "env") || json_get(source, "file") || json_get(source, "credential")))
		return error_invalid(
			err, "give only one of \"env\", \"file\", \"credential\" and \"command\"");
	TRY(minted ? mint(source, &text, err) : secret_read(source, &text, err));
	AUTO_FREE char *bare = text_trim(text);
	AUTO_FREE char *escaped = text_escape(bare);
	if (strlen(bare) < REDACT_SHORTEST_VALUE || strlen(bare) > LONGEST_KEY ||
	    strcmp(bare, escaped) != 0)
		return error_invalid(err, "a key is one line of %d to %d characters",
		                     REDACT_SHORTEST_VALUE, LONGEST_KEY);
	*key = mem_take(&bare);
	return 0;
}

static const char *variable_of(const cJSON *entry)
{
	const char *variable = json_text(entry, "key.as", json_text(entry, "key.env", NULL));
	for (size_t i = 0; !variable && i < COUNT_OF(known_keys); i++)
		if (strcmp(known_keys[i].kind, json_text(entry, "kind", "")) == 0)
			variable = known_keys[i].variable;
	return variable;
}

/* Entries that name one variable share its stand-in. */
static char *stand_in_for(const cJSON *apis, const char *variable)
{
	JSON_EACH (other, apis)
		if (strcmp(json_text(other, "variable", ""), variable) == 0)
			return mem_strdup(json_text(other, "stand_in", ""));
	uint64_t random[2];
	arc4random_buf(random, sizeof random);
	return mem_format(STAND_IN_PREFIX "%016lx%016lx", random[0], random[1]);
}

static int complete(cJSON *entry, const cJSON *apis, const struct secrets *secrets,
                    struct error *err)
{
	struct rule rule;
	AUTO_FREE char *key = NULL;
	const char *variable = variable_of(entry);
	if (!variable || strchr(variable, '='))
		return error_invalid(err, "name the variable for its stand-in with \"as\"");
	TRY(rule_parse(json_text(entry, "host", ""), &rule, err));
	TRY(read_key(json_get(entry, "key"), &key, err));
	secrets_hide(secrets, key);
	AUTO_FREE char *stand_in = stand_in_for(apis, variable);
	json_set_text(entry, "name", rule.host.text);
	json_set_count(entry, "port", rule_port(&rule));
	json_set_flag(entry, "tls", rule.scheme == SCHEME_TLS);
	json_set_text(entry, "secret", key);
	json_set_text(entry, "stand_in", stand_in);
	json_set_text(entry, "variable", variable);
	return 0;
}

int keys_load(const cJSON *profile, const struct secrets *secrets, cJSON **apis, struct error *err)
{
	*apis = cJSON_Duplicate(json_get(profile, "apis"), true);
	if (json_length(*apis) > MOST_APIS)
		return error_invalid(err, "there are too many APIs: the limit is %d", MOST_APIS);
	JSON_EACH (entry, *apis)
		if (complete(entry, *apis, secrets, err) < 0)
			return error_context(err, "the key for %s", json_text(entry, "host", ""));
	return 0;
}

void keys_plan(struct plan *plan, const cJSON *apis, const struct secrets *secrets)
{
	JSON_EACH (entry, apis)
		plan_set_variable(plan, json_text(entry, "variable", ""),
		                  json_text(entry, "stand_in", ""));
	for (size_t i = 0; i < COUNT_OF(known_keys); i++) {
		const char *name = known_keys[i].variable, *value = plan_variable(plan, name);
		if (!value || text_starts_with(value, STAND_IN_PREFIX))
			continue;
		secrets_hide(secrets, value);
		list_format(&plan->notes,
		            "warning: the payload can read %s; to keep it outside, put this in the "
		            "profile instead: "
		            "\"apis\": [{\"host\": \"%s\", \"kind\": \"%s\", \"key\": {\"env\": "
		            "\"%s\"}}]",
		            name, known_keys[i].host, known_keys[i].kind, name);
	}
}
