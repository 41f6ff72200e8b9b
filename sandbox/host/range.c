/* The part of lease.h that says which ids the slots have. */
#include "base/file.h"
#include "base/units.h"
#include "sandbox/host/lease.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum { MIN_FIRST_ID = 1000 };
enum { RANGE_SIZE = LEASE_SLOTS * LEASE_ROLES };

static void exclude(struct lease_range *range, uint64_t first, uint64_t count)
{
	for (unsigned slot = 0; slot < LEASE_SLOTS && first + count > range->first; slot++) {
		uint64_t start = lease_id(range, slot, 0);
		if (first < start + LEASE_ROLES && start < first + count)
			range->taken[slot] = true;
	}
}

/* The number in a colon-separated field of the line, or 0. */
static uint64_t number_in(const char *line, unsigned field)
{
	for (; field > 0; field--) {
		line += strcspn(line, ":\n");
		if (*line++ != ':')
			return 0;
	}
	return *line == '\n' ? 0 : strtoull(line, NULL, 0) & UINT32_MAX;
}

static const char *next_line(const char *line)
{
	line += strcspn(line, "\n");
	return *line ? line + 1 : line;
}

/* The fourth field is a primary gid in passwd, and in group it is not a number. */
void lease_exclude_accounts(struct lease_range *range, const char *text)
{
	for (const char *line = text; *line; line = next_line(line)) {
		exclude(range, number_in(line, 2), 1);
		exclude(range, number_in(line, 3), 1);
	}
}

void lease_exclude_subordinates(struct lease_range *range, const char *text)
{
	for (const char *line = text; *line; line = next_line(line))
		exclude(range, number_in(line, 1), number_in(line, 2));
}

int lease_read_range(struct lease_range *range, struct error *err)
{
	static const struct {
		const char *path;
		void (*exclude)(struct lease_range *, const char *);
	} sources[] = {
		{"/etc/passwd", lease_exclude_accounts},
		{"/etc/group", lease_exclude_accounts},
		{"/etc/subuid", lease_exclude_subordinates},
		{"/etc/subgid", lease_exclude_subordinates},
	};
	/* A user's subordinate ids are all free to lease. */
	if (host_current()->is_rootless) {
		*range = (struct lease_range){.first = host_current()->first_id};
		return 0;
	}
	const char *chosen = getenv("PADDOCK_UID_BASE");
	char *end = "";
	uint64_t first = chosen && *chosen ? strtoull(chosen, &end, 10) : host_current()->first_id;
	if (*end || first < MIN_FIRST_ID || first >= UINT32_MAX - RANGE_SIZE)
		return error_invalid(err, "PADDOCK_UID_BASE must be a number from %d to %u",
		                     MIN_FIRST_ID, UINT32_MAX - RANGE_SIZE - 1);
	*range = (struct lease_range){.first = (uid_t)first};
	for (size_t i = 0; i < COUNT_OF(sources); i++) {
		AUTO_BUFFER struct buffer text = {0};
		if (file_read(AT_FDCWD, sources[i].path, 256 * MIB, &text) < 0 && errno != ENOENT)
			return error_system(err, "cannot read %s", sources[i].path);
		sources[i].exclude(range, buffer_text(&text));
	}
	return 0;
}

uid_t lease_id(const struct lease_range *range, unsigned slot, enum lease_role role)
{
	return range->first + slot * LEASE_ROLES + role;
}
