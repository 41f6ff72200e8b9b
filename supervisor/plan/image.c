#include "supervisor/plan/image.h"

#include "base/path.h"
#include "netns/layout.h"
#include "sandbox/host/host.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

/* Nothing of an image shows in these, and no link of one may lead a step there. */
static const char *const own_places[] = {"/dev",         "/proc",    "/sys",     "/tmp",
                                         ROOT_DOWNLOADS, ROOT_DEBUG, ROOT_LOGIN, ROOT_TAKEN};

static bool is_in_own_place(const char *path)
{
	for (size_t i = 0; i < COUNT_OF(own_places); i++)
		if (path_within(path, own_places[i]))
			return true;
	return false;
}

static int read_id(const cJSON *about, const char *key, double min, double max, uid_t *id,
                   struct error *err)
{
	double number = json_number(about, key);
	if (number < min || number > max)
		return error_invalid(err, "the image's user has no valid %s", key);
	*id = (uid_t)number;
	return 0;
}

static int take_user(struct plan *plan, struct error *err)
{
	const cJSON *about = plan->image->about;
	struct sandbox_user *user = &plan->sandbox.user;
	TRY(read_id(about, "uid", 1, UINT32_MAX - 1, &user->uid, err));
	TRY(read_id(about, "gid", 0, UINT32_MAX - 1, &user->gid, err));
	TRY(read_id(about, "stored_uid", 0, IMAGE_IDS - 1, &user->stored_uid, err));
	return read_id(about, "stored_gid", 0, IMAGE_IDS - 1, &user->stored_gid, err);
}

static void take_variables(struct plan *plan)
{
	AUTO_LIST struct list entries = json_strings(plan->image->about, "env");
	EACH (entry, entries) {
		AUTO_FREE char *name = mem_strndup(*entry, strcspn(*entry, "="));
		if (*name && strchr(*entry, '='))
			plan_set_variable(plan, name, *entry + strlen(name) + 1);
	}
}

/* Returns the folder's real path, or NULL if it cannot be a writable part of the root. */
static char *open_for_writing(struct plan *plan, const char *path, bool is_writable_anyway)
{
	struct layered found;
	if (layers_find(plan->system, path, &found) < 0 || !S_ISDIR(found.status.st_mode) ||
	    !*found.path || is_in_own_place(found.path))
		return NULL;
	if (!is_writable_anyway && !root_find(&plan->sandbox.root, found.path))
		root_add(&plan->sandbox.root, ROOT_WRITABLE_PART, found.path, NULL);
	return mem_strdup(found.path);
}

static void provide_tmpdir(struct plan *plan, bool is_writable_anyway)
{
	const char *named = plan_variable(plan, "TMPDIR");
	AUTO_FREE char *real = named && *named ? layers_real_path(plan->system, named) : NULL;
	if (!real)
		return;
	if (!path_within(real, "/tmp")) {
		free(open_for_writing(plan, real, is_writable_anyway));
	} else if (strcmp(real, "/tmp") != 0) {
		list_format(&plan->notes,
		            "TMPDIR is /tmp, since the sandbox's /tmp hides the image's %.200s",
		            real);
		plan_set_variable(plan, "TMPDIR", "/tmp");
	}
}

int plan_image_add(struct plan *plan, const struct profile_settings *settings, struct error *err)
{
	const struct image *image = plan->image;
	struct root_step *step = root_add(&plan->sandbox.root, ROOT_IMAGE, "/", image->name);
	if ((step->fd = open(image->store, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
		return error_system(err, "cannot open %s", image->store);
	list_add_all(&step->layers, &image->trees);
	step->place = SCRATCH_HOME;
	step->capacity = plan->scratch_sizes[SCRATCH_HOME];
	step->is_owned = true;
	step->is_writable = settings->writable_root;
	root_add(&plan->sandbox.root, ROOT_OWN_FOLDER, "/dev", NULL);
	free(open_for_writing(plan, "/var/tmp", settings->writable_root));
	char *home = open_for_writing(plan, json_text(image->about, "home", "/"),
	                              settings->writable_root);
	free(plan->home);
	plan->home = home ? home : mem_strdup("/tmp");
	take_variables(plan);
	provide_tmpdir(plan, settings->writable_root);
	return take_user(plan, err);
}

/* The bundled agent is no argument for an image's entrypoint. */
struct list plan_image_command(const struct image *image, const struct profile_settings *settings)
{
	struct list command = {0};
	const struct list *chosen = &settings->entrypoint;
	bool has_own = json_get(settings->json, "entrypoint") || settings->agent.json;
	if (chosen->count && *chosen->items[0])
		list_add_all(&command, chosen);
	else if (image && !has_own)
		command = json_strings(image->about, "entrypoint");
	/* Docker's way of saying that there is none. */
	if (command.count == 1 && !*command.items[0])
		list_free(&command);
	AUTO_LIST struct list usual =
		json_strings(image && !has_own ? image->about : NULL, "command");
	list_add_all(&command, settings->command.count ? &settings->command : &usual);
	return command;
}

static void warn_of_proxy(struct plan *plan)
{
	static const char *const names[] = {"HTTPS_PROXY", "https_proxy", "HTTP_PROXY",
	                                    "http_proxy"};
	AUTO_LIST struct list entries = json_strings(plan->image->about, "env");
	AUTO_LIST struct list remedies = {0};
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		const char *value = plan_variable(plan, names[i]);
		AUTO_FREE char *entry =
			value && *value ? mem_format("%s=%s", names[i], value) : NULL;
		if (entry && list_has(&entries, entry) && !strstr(entry, LAYOUT_PROXY_NAME))
			list_format(&remedies, "-e %s=", names[i]);
	}
	AUTO_FREE char *remedy = list_join(&remedies, " ");
	if (remedies.count)
		list_format(&plan->notes,
		            "warning: the image names a proxy, and the sandbox needs none; clear "
		            "it with %s, and if this host needs it, set network.upstream_proxy",
		            remedy);
}

int plan_image_review(struct plan *plan, const struct profile_settings *settings, struct error *err)
{
	const char *workdir = plan->sandbox.workdir;
	const struct root_step *holder = root_holder(&plan->sandbox.root, workdir);
	if (!settings->workdir && holder && holder->kind == ROOT_SCRATCH &&
	    strcmp(holder->target, workdir) != 0)
		return error_invalid(err,
		                     "the image's working directory %.200s is hidden by the "
		                     "sandbox's own %s; choose another with --workdir",
		                     workdir, holder->target);
	if (plan->sandbox.is_open && settings->entrypoint.count && *settings->entrypoint.items[0])
		list_add(&plan->notes, "warning: an open sandbox runs no entrypoint; start it with "
		                       "`paddock exec`");
	if (plan->egress.gated)
		warn_of_proxy(plan);
	return 0;
}

bool plan_image_has_place(const struct plan *plan, const char *path)
{
	const struct root_step *holder = root_holder(&plan->sandbox.root, path);
	return holder && (holder->kind == ROOT_IMAGE || holder->kind == ROOT_WRITABLE_PART);
}

char *plan_image_resolve(const struct plan *plan, const char *target)
{
	bool is_in_image = !is_in_own_place(target) && strcmp(target, ROOT_WORKSPACE) != 0 &&
	                   plan_image_has_place(plan, target);
	char *real = is_in_image ? layers_resolve(plan->system, target) : NULL;
	return real ? real : mem_strdup(target);
}

static int by_target(const void *one, const void *other)
{
	return strcmp(((const struct root_step *)one)->target,
	              ((const struct root_step *)other)->target);
}

void plan_image_follow_links(struct plan *plan)
{
	struct root *root = &plan->sandbox.root;
	AUTO_FREE char *parent = NULL;
	AUTO_FREE char *real = NULL;
	if (!plan->image)
		return;
	for (struct root_step *step = root->steps; step < root->steps + root->count; step++) {
		AUTO_FREE char *own_parent = path_parent(step->target);
		if (!plan_image_has_place(plan, step->target))
			continue;
		if (!parent || strcmp(parent, own_parent) != 0) {
			free(real);
			free(parent);
			parent = mem_take(&own_parent);
			real = plan_image_resolve(plan, parent);
		}
		AUTO_FREE char *target = path_join(real, path_name(step->target));
		if (is_in_own_place(target) || root_find(root, target))
			continue;
		free(step->target);
		step->target = mem_take(&target);
	}
	qsort(root->steps, root->count, sizeof *root->steps, by_target);
}
