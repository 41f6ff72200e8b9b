#include "supervisor/workload/runtime.h"

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "supervisor/plan/system.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

/* What `conda env config vars unset` leaves in place of a value. */
#define CONDA_UNSET "***unset***"

enum { MAX_LINKS = 40 };

static const char *const interpreters[] = {"bin/python", "bin/python3", "bin/node"};

static bool shows_inside(const struct root *root, const char *written)
{
	AUTO_FREE char *path = root_resolve(root, written);
	const struct root_step *holder = root_holder(root, path);
	return root_find(root, path) || system_shows(root, path) ||
	       (holder && holder->kind == ROOT_OVERLAY);
}

/* Resolves `path` from the real directory `from`, and appends the path of each link that it meets
 * to `links`. */
static char *follow(const char *from, const char *path, struct list *links)
{
	AUTO_LIST struct list parts = list_split(path, "/");
	char *reached = mem_strdup(path[0] == '/' ? "/" : from);
	for (size_t i = 0; i < parts.count; i++) {
		AUTO_FREE char *directory = reached;
		AUTO_FREE char *next = path_normalise(directory, parts.items[i]);
		AUTO_FREE char *target = links->count < MAX_LINKS ? file_read_link(next) : NULL;
		if (target)
			list_add(links, next);
		reached = target ? follow(directory, target, links) : mem_take(&next);
	}
	return reached;
}

/* Makes `path` lead inside where it leads on the host, by mounting the directory that lies
 * `levels` above its real self. */
static int bring(struct mounts *mounts, const char *path, unsigned levels, struct error *err)
{
	struct root *root = &mounts->plan->sandbox.root;
	AUTO_LIST struct list links = {0};
	AUTO_FREE char *real = follow("/", path, &links);
	if (!file_exists(AT_FDCWD, real))
		return errno == ENOENT
		               ? error_set(err, ENOENT, "%s leads to %s, which does not exist",
		                           path, real)
		               : error_system(err, "%s leads to %s", path, real);
	if (!shows_inside(root, real)) {
		for (; levels > 0; levels--) {
			AUTO_FREE char *below = real;
			real = path_parent(below);
		}
		TRY(mounts_add(mounts, real, NULL, err));
	}
	for (size_t i = 0; i < links.count; i++) {
		AUTO_FREE char *target = file_read_link(links.items[i]);
		AUTO_FREE char *place = root_resolve(root, links.items[i]);
		if (target && !shows_inside(root, place))
			root_add(root, ROOT_LINK, place, target);
	}
	return 0;
}

/* A virtualenv made with --copies has no link, and names its base in pyvenv.cfg. */
static int bring_base(struct mounts *mounts, const char *prefix, struct error *err)
{
	AUTO_FREE char *path = path_join(prefix, "pyvenv.cfg");
	AUTO_BUFFER struct buffer text = {0};
	if (!file_exists(AT_FDCWD, path))
		return 0;
	TRY(file_read_text(path, MIB, &text, err));
	plan_set_variable(mounts->plan, "VIRTUAL_ENV", prefix);
	AUTO_LIST struct list lines = list_split(buffer_text(&text), "\r\n");
	for (size_t i = 0; i < lines.count; i++) {
		char *value = lines.items[i];
		AUTO_FREE char *key = text_trim(strsep(&value, "="));
		AUTO_FREE char *home = value ? text_trim(value) : NULL;
		if (home && home[0] == '/' && strcasecmp(key, "home") == 0)
			return bring(mounts, home, strcmp(path_name(home), "bin") == 0, err);
	}
	return 0;
}

/* `member` is the key of the file's object that has them, or NULL if they are at its top. */
static int add_variables_in(struct plan *plan, const char *path, const char *member,
                            struct error *err)
{
	AUTO_BUFFER struct buffer text = {0};
	AUTO_JSON cJSON *object = NULL;
	TRY(file_read_text(path, MIB, &text, err));
	if (json_parse(buffer_text(&text), &object, err) < 0)
		return error_context(err, "%s", path);
	JSON_EACH (variable, member ? json_get(object, member) : object)
		if (variable->string && cJSON_IsString(variable) &&
		    strcmp(variable->valuestring, CONDA_UNSET) != 0)
			plan_set_variable(plan, variable->string, variable->valuestring);
	return 0;
}

/* What `conda activate` would set: the packages' variables, the user's, and then the scripts'. */
static int add_conda_variables(struct plan *plan, const char *prefix, struct error *err)
{
	AUTO_LIST struct list of_packages = file_glob(prefix, "etc/conda/env_vars.d/*");
	AUTO_LIST struct list scripts = file_glob(prefix, "etc/conda/activate.d/*.sh");
	AUTO_FREE char *state = path_join(prefix, "conda-meta/state");
	plan_set_variable(plan, "CONDA_PREFIX", prefix);
	plan_set_variable(plan, "CONDA_DEFAULT_ENV", path_name(prefix));
	for (size_t i = 0; i < of_packages.count; i++)
		TRY(add_variables_in(plan, of_packages.items[i], NULL, err));
	for (size_t i = 0; i < scripts.count; i++)
		list_add(&plan->activation_scripts, scripts.items[i]);
	return file_exists(AT_FDCWD, state) ? add_variables_in(plan, state, "env_vars", err) : 0;
}

static int add(struct mounts *mounts, const char *prefix, struct error *err)
{
	AUTO_FREE char *bin = path_join(prefix, "bin");
	AUTO_FREE char *conda = path_join(prefix, "conda-meta");
	if (!file_exists(AT_FDCWD, prefix))
		return error_system(err, "cannot open it");
	if (!file_exists(AT_FDCWD, bin))
		return error_invalid(err,
		                     "it has no bin directory; name the top of a virtualenv, a "
		                     "conda environment or one version of Node");
	TRY(bring(mounts, prefix, 0, err));
	for (size_t i = 0; i < COUNT_OF(interpreters); i++) {
		AUTO_FREE char *interpreter = path_join(prefix, interpreters[i]);
		if (file_exists(AT_FDCWD, interpreter))
			TRY(bring(mounts, interpreter, 2, err));
	}
	if (file_exists(AT_FDCWD, conda))
		TRY(add_conda_variables(mounts->plan, prefix, err));
	list_add(&mounts->plan->search_path, bin);
	return bring_base(mounts, prefix, err);
}

int runtime_add(struct mounts *mounts, const char *prefix, struct error *err)
{
	AUTO_FREE char *plain = path_normalise("/", prefix);
	return add(mounts, plain, err) < 0 ? error_context(err, "the runtime %s", plain) : 0;
}
