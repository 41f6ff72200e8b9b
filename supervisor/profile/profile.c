#include "supervisor/profile/profile.h"

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "policy/paths.h"
#include "supervisor/builtin/builtin.h"
#include "supervisor/caller/caller.h"
#include "supervisor/profile/keys.h"
#include "supervisor/profile/providers.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_BYTES = MIB, MAX_CHAIN_LENGTH = 8 };
enum {
	DEFAULT_TURNS = 50,
	DEFAULT_APPROVAL_S = 300,
	DEFAULT_WAITING_S = 1800,
	DEFAULT_OPEN_S = 3600
};

/* A mark on the "workdir" of a built-in profile, in a member that cJSON does not use for a text. */
enum { FROM_BUILTIN = 1 };

/* One profile of a chain. */
struct link {
	/* For messages. */
	char *name;
	char *folder;
	bool builtin;
	struct buffer text;
};

const char *profile_builtin_name(const char *text)
{
	AUTO_FREE char *name = text_trim(text);
	for (const struct builtin_profile *profile = builtin_profiles; profile->name; profile++)
		if (strcasecmp(profile->name, name) == 0)
			return profile->name;
	return NULL;
}

static void release_link(struct link *link)
{
	mem_release(&link->name);
	mem_release(&link->folder);
	buffer_free(&link->text);
}

static int refuse_unknown(const char *name, struct error *err)
{
	AUTO_LIST struct list names = {0};
	for (const struct builtin_profile *profile = builtin_profiles; profile->name; profile++)
		list_add(&names, profile->name);
	AUTO_FREE char *known = list_join(&names, ", ");
	return error_set(err, ENOENT,
	                 "no profile is called \"%.200s\"; name a file or a built-in one: %s", name,
	                 known);
}

static int open_link(const char *name, const char *base, struct link *link, struct error *err)
{
	const char *builtin = profile_builtin_name(name);
	for (const struct builtin_profile *profile = builtin_profiles; profile->name; profile++)
		if (profile->name == builtin) {
			*link = (struct link){mem_strdup(builtin), mem_strdup("/"), true};
			buffer_add_text(&link->text, profile->text);
			return 0;
		}
	if (strcmp(name, "-") == 0) {
		*link = (struct link){mem_strdup("standard input"), mem_strdup(base)};
		return file_read_text(name, MAX_BYTES, &link->text, err);
	}
	link->name = caller_path(base, name);
	/* The shell's <(...) has no folder of its own. */
	link->folder = text_starts_with(name, "/dev/") && !text_starts_with(name, "/dev/shm/")
	                       ? mem_strdup(base)
	                       : path_parent(link->name);
	if (!strpbrk(name, "/.") && !file_exists(AT_FDCWD, link->name))
		return refuse_unknown(name, err);
	return file_read_text(link->name, MAX_BYTES, &link->text, err);
}

static int read_link(const struct link *link, cJSON **canonical, struct error *err)
{
	AUTO_JSON cJSON *written = NULL;

	if (json_parse(buffer_text(&link->text), &written, err) < 0 ||
	    setting_read_object(profile_keys, written, link->folder, canonical, err) < 0)
		return error_context(err, "%s", link->name);
	return 0;
}

/* `files` has the real paths of the profiles that led here. */
static int note_file(const struct link *link, struct list *files, struct error *err)
{
	AUTO_FREE char *real = realpath(link->name, NULL);
	if (real && list_has(files, real))
		return error_set(err, ELOOP, "%s extends itself, in a cycle", link->name);
	if (files->count == MAX_CHAIN_LENGTH)
		return error_set(err, ELOOP,
		                 "%s: the extends chain is too long; the limit is %d files",
		                 link->name, MAX_CHAIN_LENGTH);
	list_add(files, real ? real : link->name);
	return 0;
}

static int load_chain(const char *name, const char *base, bool is_open, struct list *files,
                      cJSON **profile, struct error *err)
{
	AUTO(release_link) struct link link = {0};
	AUTO_JSON cJSON *own = NULL;
	TRY(open_link(name, base, &link, err));
	if (!link.builtin)
		TRY(note_file(&link, files, err));
	TRY(read_link(&link, &own, err));
	if (link.builtin && json_get(own, "workdir"))
		json_get(own, "workdir")->valueint = FROM_BUILTIN;
	if (link.builtin && strcmp(link.name, PROFILE_DEFAULT) == 0) {
		if (is_open)
			json_set_count(json_get(own, "limits"), "time", DEFAULT_OPEN_S);
		*profile = mem_take(&own);
		return 0;
	}
	int result = load_chain(json_text(own, "extends", PROFILE_DEFAULT), link.folder, is_open,
	                        files, profile, err);
	if (result < 0)
		return result == -ELOOP ? result : error_context(err, "%s: extends", link.name);
	cJSON_DeleteItemFromObjectCaseSensitive(own, "extends");
	profile_override(*profile, own);
	return 0;
}

static int load(const char *name, bool is_open, cJSON **profile, struct error *err)
{
	AUTO_LIST struct list files = {0};
	AUTO_FREE char *base = caller_directory();
	return load_chain(name, base, is_open, &files, profile, err);
}

int profile_load(const char *name, cJSON **profile, struct error *err)
{
	return load(name, false, profile, err);
}

int profile_load_open(const char *name, cJSON **profile, struct error *err)
{
	return load(name, true, profile, err);
}

/* Whoever can write to a folder can replace what is in it, unless the folder is sticky. */
static int check_only_root_writes(const char *file, struct error *err)
{
	AUTO_FREE char *path = mem_strdup(file);
	for (bool top = false; !top;) {
		struct stat status;
		if (stat(path, &status) < 0)
			return error_system(err, "cannot read %s", path);
		bool shared = status.st_mode & (S_IWGRP | S_IWOTH) &&
		              !(S_ISDIR(status.st_mode) && status.st_mode & S_ISVTX);
		if (status.st_uid || shared)
			return error_set(err, EPERM,
			                 "%s can be changed by users other than root; run chown "
			                 "root and chmod go-w on it",
			                 path);
		top = strcmp(path, "/") == 0;
		char *parent = path_parent(path);
		free(path);
		path = parent;
	}
	return 0;
}

int profile_load_trusted(const char *path, cJSON **profile, struct error *err)
{
	AUTO_LIST struct list files = {0};
	TRY(check_only_root_writes(path, err));
	TRY(load_chain(path, "/", false, &files, profile, err));
	for (size_t i = 0; i < files.count; i++)
		TRY(check_only_root_writes(files.items[i], err));
	return 0;
}

void profile_override(cJSON *profile, const cJSON *over)
{
	/* A variable passed from the host wins over one set in the same profile or an earlier one.
	 */
	cJSON *passed = json_get(profile, "pass_env");
	const cJSON *set = json_get(over, "env");
	for (cJSON *name = json_first(passed), *next; name; name = next) {
		next = name->next;
		if (cJSON_GetObjectItemCaseSensitive(set, name->valuestring))
			cJSON_Delete(cJSON_DetachItemViaPointer(passed, name));
	}
	/* Commands start in a workspace, unless somebody has chosen another folder than a built-in
	 * profile's. The bundled agent needs its own. */
	const char *workdir = json_text(profile, "workdir", ROOT_HOME);
	if (json_get(over, "workspace") && !json_get(profile, "agent") &&
	    (strcmp(workdir, ROOT_HOME) == 0 || strcmp(workdir, ROOT_DOWNLOADS) == 0))
		json_set_text(profile, "workdir", ROOT_WORKSPACE);
	setting_merge(profile_keys, profile, over);
	/* An image's working directory takes the place of a built-in profile's too. */
	const cJSON *usual = json_get(profile, "workdir");
	if (usual && usual->valueint == FROM_BUILTIN && json_get(profile, "image") &&
	    !json_get(profile, "agent"))
		cJSON_DeleteItemFromObjectCaseSensitive(profile, "workdir");
}

enum { DEFAULT_WARM_UP_S = 60, DEFAULT_MAX_AGE_S = 3600 };

static void set_default(cJSON *profile, const char *object, const char *key, uint64_t value)
{
	cJSON *holder = json_obtain(profile, object);
	if (!json_get(holder, key))
		json_set_count(holder, key, value);
}

void profile_complete(cJSON *profile)
{
	if (json_get(profile, "agent") && !json_first(json_get(profile, "apis")))
		json_set(profile, "apis",
		         provider_default_apis(json_text(profile, "agent.provider", NULL),
		                               json_text(profile, "agent.model", NULL)));
	if (json_flag(profile, "cdp") && !json_get(profile, "browser"))
		json_set_flag(profile, "browser", true);
	bool has_apis = json_first(json_get(profile, "apis"));
	/* Questions and calls go through the gate, which a run has if it has an allowlist. */
	if ((has_apis || json_get(profile, "approval")) && !json_get(profile, "network.allow")) {
		AUTO_JSON cJSON *gated = cJSON_Parse("{\"network\":{\"allow\":[]}}");
		profile_override(profile, gated);
	}
	JSON_EACH (api, json_get(profile, "apis"))
		if (strcmp(json_text(api, "kind", ""), "header") != 0)
			set_default(profile, "budget", "turns", DEFAULT_TURNS);
	set_default(profile, "approval", "timeout", DEFAULT_APPROVAL_S);
	set_default(profile, "approval", "total", DEFAULT_WAITING_S);
}

void profile_complete_pool(cJSON *profile)
{
	set_default(profile, "pool", "warm_up", DEFAULT_WARM_UP_S);
	set_default(profile, "pool", "max_age", DEFAULT_MAX_AGE_S);
}
