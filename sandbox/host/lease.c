#include "sandbox/host/lease.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/units.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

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

int lease_prepare(struct error *err)
{
	const struct host *host = host_current();
	AUTO_CLOSE int slots = file_open_directory(AT_FDCWD, host->lease_dir, 0700);
	if (slots < 0 || (mkdir(host->empty_dir, 0555) < 0 && errno != EEXIST))
		return error_system(err, "cannot make the directories under %s", host->runtime_dir);
	return 0;
}

char *lease_path(unsigned slot, const char *suffix)
{
	return mem_format("%s/%u%s", host_current()->lease_dir, slot, suffix);
}

int lease_take(unsigned slot, struct lease *lease, struct error *err)
{
	AUTO_FREE char *path = lease_path(slot, "");
	for (;;) {
		struct stat status;
		AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
		if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &status) < 0)
			return errno == EWOULDBLOCK ? -EWOULDBLOCK
			                            : error_system(err, "cannot lock %s", path);
		/* The last holder may have removed this file since we opened it. */
		if (status.st_nlink) {
			*lease = (struct lease){fd_take(&fd), slot};
			return 0;
		}
	}
}

int lease_read_notes(const struct lease *lease, cJSON **notes, struct error *err)
{
	AUTO_FREE char *path = lease_path(lease->slot, "");
	return json_recover(AT_FDCWD, path, notes, err);
}

int lease_write_notes(const struct lease *lease, const cJSON *notes, struct error *err)
{
	AUTO_FREE char *text = notes ? json_format(notes, false) : mem_strdup("");
	/* ext4 writes a file out at its close if it was ever truncated, which takes a millisecond.
	 */
	if ((lseek(lease->fd, 0, SEEK_END) > 0 && ftruncate(lease->fd, 0) < 0) ||
	    lseek(lease->fd, 0, SEEK_SET) < 0 || fd_write_all(lease->fd, text, strlen(text)) < 0)
		return error_system(err, "cannot write to %s/%u", host_current()->lease_dir,
		                    lease->slot);
	return 0;
}

void lease_release(struct lease *lease)
{
	AUTO_FREE char *path = lease_path(lease->slot, "");
	if (lease->fd >= 0)
		unlink(path);
	lease_close(lease);
}

void lease_close(struct lease *lease)
{
	fd_close(&lease->fd);
}
