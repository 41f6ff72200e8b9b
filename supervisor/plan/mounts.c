#include "supervisor/plan/mounts.h"

#include "base/file.h"
#include "base/path.h"
#include "sandbox/root/source.h"
#include "supervisor/plan/private.h"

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
	{"/run/secrets", true},
	{ROOT_DOWNLOADS, true},
	{ROOT_DEBUG, true},
};

static int check_target(const struct root *root, const char *target, struct error *err)
{
	const struct root_step *taken = root_find(root, target);
	bool refused = taken && (taken->kind == ROOT_LINK || taken->kind == ROOT_DEVICE) &&
	               !path_within(target, "/etc");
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
	*hidden = private_usual_names();
	for (size_t i = 0; i < names.count; i++) {
		if (names.items[i][0] != '.' || !private_hides(names.items[i]))
			continue;
		list_format(&mounts->hidden, "%s/%s", target, names.items[i]);
		if (!list_has(hidden, names.items[i]))
			list_add(hidden, names.items[i]);
	}
	return 0;
}

int mounts_add(struct mounts *mounts, const char *path, const char *target, struct error *err)
{
	struct root *root = &mounts->plan->root;
	AUTO_SOURCE struct source source = SOURCE_NONE;
	TRY(open_checked(mounts, path, &source, err));
	AUTO_FREE char *wanted = path_normalise("/", target ? target : path);
	AUTO_FREE char *place = root_resolve(root, wanted);
	TRY(check_target(root, place, err));
	AUTO_LIST struct list hidden = {0};
	if (S_ISDIR(source.status.st_mode))
		TRY(find_hidden(mounts, &source, place, &hidden, err));
	return source_add(root, &source, place, &hidden, err);
}

int mounts_check_tree(struct mounts *mounts, struct error *err)
{
	AUTO_SOURCE struct source source = SOURCE_NONE;
	return open_checked(mounts, mounts->tree, &source, err) < 0 ? error_context(err, "--root")
	                                                            : 0;
}

void mounts_finish(struct mounts *mounts)
{
	AUTO_LIST struct list unseen = {0};
	list_sort(&mounts->hidden);
	for (size_t i = 0; i < mounts->hidden.count; i++)
		if (!root_find(&mounts->plan->root, mounts->hidden.items[i]))
			list_add(&unseen, mounts->hidden.items[i]);
	AUTO_FREE char *names = list_join(&unseen, ", ");
	if (unseen.count)
		list_format(&mounts->plan->notes,
		            "hidden from the payload: %s (to show one, --mount it by name)", names);
	list_free(&mounts->homes);
	list_free(&mounts->hidden);
}
