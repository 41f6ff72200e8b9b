#include "supervisor/plan/secret.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "policy/redact/redact.h"
#include "supervisor/caller/caller.h"
#include "supervisor/profile/variables.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_PATTERNS = 64 };
/* The kernel's MAX_ARG_STRLEN, which counts the name, the = and the NUL too. */
enum { MAX_VARIABLE_SIZE = 128 * KIB };

static int read_whole(const struct source_settings *source, struct buffer *text, struct error *err)
{
	const char *variable = source->env, *file = source->file, *credential = source->credential;
	const char *folder = getenv("CREDENTIALS_DIRECTORY");
	if (!!variable + !!file + !!credential != 1)
		return error_invalid(err, "give one of \"env\", \"file\" and \"credential\"");
	if (credential && !folder)
		return error_set(
			err, ENOENT,
			"there are no credentials; the systemd unit needs LoadCredential=%s",
			credential);
	AUTO_FREE char *loaded = credential ? mem_format("%s/%s", folder, credential) : NULL;
	file = loaded ? loaded : file;
	if (file)
		TRY(file_read_text(file, MIB, text, err));
	else if (getenv(variable))
		buffer_add_text(text, getenv(variable));
	else
		return caller_lacks_variable(variable, err);
	if (!buffer_text(text)[strspn(buffer_text(text), " \t\r\n")])
		return error_invalid(err, "%s is empty", file ? file : variable);
	return 0;
}

static char *without_line_ending(const char *text)
{
	size_t length = strlen(text);
	while (length && strchr("\r\n", text[length - 1]))
		length--;
	return mem_strndup(text, length);
}

int secret_read(const struct source_settings *source, char **value, struct error *err)
{
	AUTO_BUFFER struct buffer text = {0};
	TRY(read_whole(source, &text, err));
	*value = without_line_ending(buffer_text(&text));
	return 0;
}

static void add_value(cJSON *redaction, const char *list, const char *value)
{
	AUTO_FREE char *bare = text_trim(value);
	cJSON_AddItemToArray(json_get(redaction, list), json_new_text(bare));
}

void secrets_hide(const struct secrets *secrets, const char *value)
{
	add_value(secrets->redaction, "values", value);
}

static void declare(struct declared_secrets *declared, const struct source_settings *source)
{
	size_t at = 0;
	while (at < declared->count && strcmp(declared->items[at].name, source->name) != 0)
		at++;
	if (at == declared->count)
		declared->items = mem_resize(declared->items, ++declared->count, sizeof *source);
	declared->items[at] = *source;
}

struct declared_secrets secrets_declared(const struct profile_settings *settings)
{
	struct declared_secrets declared = {0};
	EACH (source, settings->secrets)
		declare(&declared, source);
	EACH (source, settings->secret_env)
		declare(&declared, source);
	return declared;
}

void secrets_free_declared(struct declared_secrets *declared)
{
	mem_release(&declared->items);
}

struct secrets secrets_stand_in(const struct profile_settings *settings)
{
	struct secrets secrets = {.files = cJSON_CreateObject()};
	AUTO_DECLARED struct declared_secrets declared = secrets_declared(settings);
	EACH (source, declared)
		json_set_text(secrets.files, source->name, REDACT_MARK);
	return secrets;
}

static int load_one(struct secrets *secrets, const struct source_settings *source,
                    struct error *err)
{
	AUTO_BUFFER struct buffer text = {0};
	TRY(read_whole(source, &text, err));
	AUTO_FREE char *bare = text_trim(buffer_text(&text));
	AUTO_FREE char *valid = text_repair(bare, strlen(bare));
	if (strcmp(bare, valid) != 0)
		return error_invalid(err, "it is not UTF-8 text; encode it, as with base64");
	if (strlen(bare) < REDACT_SHORTEST_VALUE)
		return error_invalid(err,
		                     "it has fewer than %d characters, so it cannot be told from "
		                     "other text; pass it with --env",
		                     REDACT_SHORTEST_VALUE);
	cJSON_AddStringToObject(secrets->files, source->name, buffer_text(&text));
	secrets_hide(secrets, bare);
	return 0;
}

static int check_fits_variable(const struct secrets *secrets, const char *name, struct error *err)
{
	AUTO_FREE char *value = secrets_value(secrets, name);
	if (strlen(name) + strlen("=") + strlen(value) < MAX_VARIABLE_SIZE)
		return 0;
	return error_invalid(err,
	                     "the secret %s does not fit a variable, which has at most 128 KB; "
	                     "pass it as a file, with --secret",
	                     name);
}

int secrets_load(struct secrets *secrets, const struct profile_settings *settings,
                 bool reads_values, struct error *err)
{
	*secrets = (struct secrets){cJSON_CreateObject(), cJSON_CreateObject()};
	json_set(secrets->redaction, "values", cJSON_CreateArray());
	json_set(secrets->redaction, "guessed_values", cJSON_CreateArray());
	AUTO_DECLARED struct declared_secrets sources = secrets_declared(settings);
	const cJSON *patterns = settings->redact;
	if (sources.count > SECRETS_MAX || json_length(patterns) > MAX_PATTERNS)
		return error_invalid(err, "a run may have %d secrets and %d patterns", SECRETS_MAX,
		                     MAX_PATTERNS);
	if (patterns)
		json_set(secrets->redaction, "patterns", cJSON_Duplicate(patterns, true));
	EACH (source, sources)
		if (reads_values && load_one(secrets, source, err) < 0)
			return error_context(err, "the secret %s", source->name);
	EACH (source, settings->secret_env)
		if (reads_values)
			TRY(check_fits_variable(secrets, source->name, err));
	AUTO_JSON cJSON *variables = variables_of(settings);
	JSON_EACH (variable, variables)
		if (variable_name_suggests_secret(variable->string))
			add_value(secrets->redaction, "guessed_values", variable->valuestring);
	return 0;
}

void secrets_add_files(const struct secrets *secrets, struct root *root)
{
	JSON_EACH (file, secrets->files) {
		AUTO_FREE char *path = mem_format(ROOT_SECRETS "/%s", file->string);
		root_add(root, ROOT_FILE, path, file->valuestring);
	}
}

char *secrets_value(const struct secrets *secrets, const char *name)
{
	return without_line_ending(
		cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(secrets->files, name)));
}

void secrets_free(struct secrets *secrets)
{
	json_release(&secrets->files);
	json_release(&secrets->redaction);
}
