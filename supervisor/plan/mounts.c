#include "supervisor/plan/mounts.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "supervisor/plan/image.h"
#include "supervisor/plan/private.h"
#include "supervisor/plan/source.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>

static const struct {
	const char *path;
	/* Whether all that is beneath is reserved as well. */
	bool whole;
} reserved[] = {
	{"/"},
	{"/usr"},
	{"/etc"},
	{"/tmp"},
	{"/home"},
	{ROOT_HOME},
	{"/var"},
	{"/run"},
	{"/proc", true},
	{"/sys", true},
	{"/dev"},
	{"/dev/pts", true},
	{"/dev/shm"},
	{"/dev/null"},
	{"/var/empty", true},
	{ROOT_SECRETS, true},
	{ROOT_TAKEN, true},
	{ROOT_DOWNLOADS, true},
	{ROOT_DEBUG, true},
	{ROOT_LOGIN, true},
};

static int check_target(const struct root *root, const char *target, struct error *err)
{
	const struct root_step *taken = root_find(root, target);
	bool refused = taken && (taken->kind == ROOT_LINK || taken->kind == ROOT_DEVICE) &&
	               !path_within(target, "/etc");
	refused |= taken && root_step_is_writable(taken);
	for (size_t i = 0; i < COUNT_OF(reserved); i++) {
		const char *below = path_within(target, reserved[i].path);
		refused |= below && (!*below || reserved[i].whole);
	}
	if (!refused)
		return 0;
	return error_invalid(err,
	                     "cannot mount on %s, which is the sandbox's own; choose a target such "
	                     "as /app, with --mount SRC:/app",
	                     target);
}

static int open_checked(struct mounts *mounts, const char *path, struct source *source,
                        struct error *err)
{
	TRY(source_open(path, source, err));
	if (!mounts->homes.count)
		TRY(private_find_homes(&mounts->homes, err));
	return private_check(source->path, &mounts->homes, mounts->state_dir, err);
}

static int find_hidden(struct mounts *mounts, const struct source *source, const char *target,
                       struct list *hidden, struct error *err)
{
	AUTO_LIST struct list names = {0};
	if (file_list(source->fd, ".", &names) < 0)
		return error_system(err, "cannot read %s", source->path);
	*hidden = private_always_hidden();
	for (size_t i = 0; i < names.count; i++) {
		if (names.items[i][0] != '.' || !private_hides(names.items[i]))
			continue;
		list_format(&mounts->hidden, "%s/%s", target, names.items[i]);
		if (!list_has(hidden, names.items[i]))
			list_add(hidden, names.items[i]);
	}
	return 0;
}

static int add(struct mounts *mounts, const char *path, const char *target, bool is_optional,
               struct error *err)
{
	struct root *root = &mounts->plan->sandbox.root;
	AUTO_SOURCE struct source source = SOURCE_NONE;
	TRY(open_checked(mounts, path, &source, err));
	AUTO_FREE char *wanted = path_normalise("/", target ? target : path);
	AUTO_FREE char *place = mounts->plan->image ? plan_image_resolve(mounts->plan, wanted)
	                                            : root_resolve(root, wanted);
	TRY(check_target(root, place, err));
	AUTO_LIST struct list hidden = {0};
	if (S_ISDIR(source.status.st_mode))
		TRY(find_hidden(mounts, &source, place, &hidden, err));
	struct root_step *step = source_add(root, &source, place);
	step->is_optional = is_optional;
	list_add_all(&step->hidden, &hidden);
	return 0;
}

int mounts_add(struct mounts *mounts, const char *path, const char *target, struct error *err)
{
	return add(mounts, path, target, false, err);
}

int mounts_add_workspace(struct mounts *mounts, const char *path, struct error *err)
{
	struct plan *plan = mounts->plan;
	TRY(add(mounts, path, ROOT_WORKSPACE, false, err));
	struct root_step *step = (struct root_step *)root_find(&plan->sandbox.root, ROOT_WORKSPACE);
	if (step->kind != ROOT_OVERLAY)
		return error_set(err, ENOTDIR, "%s is a file; name a folder", path);
	step->kind = ROOT_WRITABLE_OVERLAY;
	step->place = SCRATCH_WORKSPACE;
	step->capacity = plan->scratch_sizes[SCRATCH_WORKSPACE];
	list_add_all(&plan->workspace_hidden, &step->hidden);
	return 0;
}

int mounts_check_tree(struct mounts *mounts, struct error *err)
{
	AUTO_SOURCE struct source source = SOURCE_NONE;
	return open_checked(mounts, mounts->tree, &source, err) < 0 ? error_context(err, "--root")
	                                                            : 0;
}

/* A link could lead out of the tree, so only real folders count. */
static bool is_folder_of_tree(const char *path)
{
	AUTO_CLOSE int fd =
		fd_open_resolving(AT_FDCWD, path, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
	return fd >= 0;
}

int mounts_add_tree_homes(struct mounts *mounts, struct error *err)
{
	AUTO_SOURCE struct source tree = SOURCE_NONE;
	TRY(source_open(mounts->tree, &tree, err));
	AUTO_LIST struct list paths = file_glob(tree.path, "{root,home/*,.[!.]*}");
	for (size_t i = 0; i < paths.count; i++) {
		const char *target = paths.items[i] + strlen(tree.path);
		if (!is_folder_of_tree(paths.items[i]))
			continue;
		if (private_hides(path_name(target))) {
			list_add(&mounts->hidden, target);
			continue;
		}
		if (strcmp(target, ROOT_HOME) == 0) {
			list_add(&mounts->plan->notes,
			         "the tree's " ROOT_HOME " gives way to the payload's own home");
			continue;
		}
		int result = add(mounts, paths.items[i], target, true, err);
		if (result == -EACCES)
			list_format(&mounts->plan->notes, "the payload cannot read all of %s: %s",
			            target, err->text);
		else
			TRY(result);
	}
	return 0;
}

struct list mounts_glob(const struct root *root, const char *pattern, uint64_t resolve,
                        struct list *sources)
{
	struct list inside = {0};
	for (const struct root_step *step = root->steps; step < root->steps + root->count; step++) {
		if (step->kind != ROOT_OVERLAY && step->kind != ROOT_WRITABLE_OVERLAY)
			continue;
		AUTO_FREE char *top = mem_format("/proc/self/fd/%d", step->fd);
		AUTO_LIST struct list found = file_glob(top, pattern);
		for (size_t i = 0; i < found.count; i++) {
			/* What is mounted beneath the source does not show inside. */
			AUTO_CLOSE int fd =
				fd_open_resolving(step->fd, found.items[i] + strlen(top) + 1,
			                          O_PATH, resolve | RESOLVE_NO_XDEV);
			if (fd < 0)
				continue;
			list_add(sources, found.items[i]);
			list_format(&inside, "%s%s", step->target, found.items[i] + strlen(top));
		}
	}
	return inside;
}

static void note_hidden(struct plan *plan, const struct list *paths, const char *advice)
{
	AUTO_FREE char *names = list_join(paths, ", ");
	if (paths->count)
		list_format(&plan->notes, "hidden from the payload: %s (%s)", names, advice);
}

void mounts_finish(struct mounts *mounts)
{
	AUTO_LIST struct list mountable = {0};
	AUTO_LIST struct list refused = {0};
	list_sort(&mounts->hidden);
	EACH (path, mounts->hidden)
		if (!root_find(&mounts->plan->sandbox.root, *path))
			list_add(private_is_credential_name(path_name(*path)) ? &refused
			                                                      : &mountable,
			         *path);
	note_hidden(mounts->plan, &mountable, "to show one, --mount it by name");
	note_hidden(mounts->plan, &refused,
	            "credentials cannot be mounted; --secret passes one file");
	list_free(&mounts->homes);
	list_free(&mounts->hidden);
}
