#include "sandbox/host/cgroup/hierarchy.h"

#include "base/file.h"
#include "base/path.h"
#include "base/units.h"

#include <fcntl.h>
#include <string.h>

const char *const hierarchy_names[CGROUP_TREES] = {"memory",  "cpu",    "pids",
                                                   "cpuacct", "cpuset", ""};

enum { MOUNT_ROOT = 3, MOUNT_POINT, MOUNT_MIN_FIELDS = 10 };

static bool names_tree(const char *controllers, enum cgroup_tree tree)
{
	AUTO_LIST struct list names = list_split(controllers, ",");
	return tree == CGROUP_UNIFIED ? !names.count : list_has(&names, hierarchy_names[tree]);
}

/* Lines look like "4:cpu,cpuacct:/user.slice". */
static char *own_cgroup(const struct list *lines, enum cgroup_tree tree)
{
	for (size_t i = 0; i < lines->count; i++) {
		const char *first = strchr(lines->items[i], ':');
		const char *second = first ? strchr(first + 1, ':') : NULL;
		if (!second)
			continue;
		AUTO_FREE char *controllers = mem_strndup(first + 1, (size_t)(second - first - 1));
		if (names_tree(controllers, tree))
			return mem_strdup(second + 1);
	}
	return NULL;
}

/* mountinfo writes a space, tab, newline or backslash as three octal digits. */
static void unescape(char *text)
{
	char *out = text;
	for (; *text; text++, out++) {
		*out = *text;
		if (*text == '\\' && strspn(text + 1, "01234567") >= 3) {
			*out = (char)((text[1] - '0') * 64 + (text[2] - '0') * 8 + (text[3] - '0'));
			text += 3;
		}
	}
	*out = '\0';
}

/* In a container, a mount may show only a part of its tree. */
static void offer_mount(struct hierarchy *hierarchy, const struct list *fields, const char *own)
{
	const char *below = own ? path_within(own, fields->items[MOUNT_ROOT]) : NULL;
	if (!below || hierarchy->mount)
		return;
	hierarchy->mount = mem_strdup(fields->items[MOUNT_POINT]);
	hierarchy->own = path_normalise(hierarchy->mount, below);
}

struct hierarchies hierarchy_parse(const char *membership, const char *mounts)
{
	struct hierarchies found = {0};
	AUTO_LIST struct list memberships = list_split(membership, "\n");
	AUTO_LIST struct list lines = list_split(mounts, "\n");
	for (size_t i = 0; i < lines.count; i++) {
		bool unified = strstr(lines.items[i], " - cgroup2 ");
		if (!unified && !strstr(lines.items[i], " - cgroup "))
			continue;
		AUTO_LIST struct list fields = list_split(lines.items[i], " ");
		if (fields.count < MOUNT_MIN_FIELDS)
			continue;
		unescape(fields.items[MOUNT_ROOT]);
		unescape(fields.items[MOUNT_POINT]);
		for (enum cgroup_tree tree = 0; tree < CGROUP_TREES; tree++) {
			if (!names_tree(unified ? "" : fields.items[fields.count - 1], tree))
				continue;
			AUTO_FREE char *own = own_cgroup(&memberships, tree);
			offer_mount(&found.tree[tree], &fields, own);
		}
	}
	return found;
}

int hierarchy_read(struct hierarchies *found, struct error *err)
{
	AUTO_BUFFER struct buffer membership = {0};
	AUTO_BUFFER struct buffer mounts = {0};
	if (file_read(AT_FDCWD, "/proc/self/cgroup", MIB, &membership) < 0 ||
	    file_read(AT_FDCWD, "/proc/self/mountinfo", 64 * MIB, &mounts) < 0)
		return error_system(err, "cannot read the cgroups and mounts in /proc/self");
	*found = hierarchy_parse(buffer_text(&membership), buffer_text(&mounts));
	return 0;
}

char *hierarchy_locate(const struct hierarchies *found, enum cgroup_tree tree, const char *cgroup)
{
	AUTO_FREE char *whole = path_normalise("/", cgroup);
	const char *below = NULL;
	for (enum cgroup_tree other = 0; other < CGROUP_TREES && !below; other++)
		if (found->tree[other].mount)
			below = path_within(whole, found->tree[other].mount);
	return path_normalise(found->tree[tree].mount, below ? below : whole + 1);
}

void hierarchy_free(struct hierarchies *found)
{
	for (enum cgroup_tree tree = 0; tree < CGROUP_TREES; tree++) {
		mem_release(&found->tree[tree].mount);
		mem_release(&found->tree[tree].own);
	}
}
