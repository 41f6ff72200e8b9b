#include "vm/guest/usage.h"

#include "base/clock.h"
#include "base/fd.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/vfs.h>

enum { LOOK_MS = 10, REPORT_MS = 1000 };

static void note_full_places(struct usage *usage)
{
	for (enum scratch_place place = 0; place < SCRATCH_PLACES; place++) {
		struct statfs status;
		if (usage->places[place] < 0 || fstatfs(usage->places[place], &status) < 0 ||
		    (status.f_bavail && status.f_ffree))
			continue;
		usage->found.full_places |= 1U << place;
		fd_close(&usage->places[place]);
	}
}

/* A program that gets ENOSPC often deletes its file, so a look at the end would miss it. Each
 * request gives one signal, and LOOK_MS limits their rate. */
static void await_writes(struct usage *usage)
{
	usage->next_look = 0;
	for (enum scratch_place place = 0; place < SCRATCH_PLACES; place++)
		if (usage->places[place] >= 0)
			fcntl(usage->places[place], F_NOTIFY, DN_MODIFY | DN_CREATE);
	note_full_places(usage);
}

int usage_watch(struct usage *usage, const struct sandbox_spec *spec, struct sandbox *sandbox,
                struct error *err)
{
	*usage = (struct usage){.places = SCRATCH_PLACES_NONE,
	                        .next_report = clock_monotonic_ms() + REPORT_MS};
	TRY(sandbox->ops->open_places(sandbox, usage->places, err));
	for (size_t i = 0; i < spec->root.count; i++)
		if (spec->root.steps[i].kind == ROOT_SCRATCH && spec->root.steps[i].text)
			fd_close(&usage->places[spec->root.steps[i].place]);
	await_writes(usage);
	return 0;
}

void usage_note_write(struct usage *usage)
{
	note_full_places(usage);
	if (!usage->next_look)
		usage->next_look = clock_monotonic_ms() + LOOK_MS;
}

void usage_report(struct usage *usage, struct sandbox *sandbox, struct mux *mux)
{
	struct resource_usage now = {0};
	struct guest_usage *found = &usage->found;
	sandbox->ops->usage(sandbox, &now, &(struct error){0});
	note_full_places(usage);
	found->memory_now = now.memory_now;
	found->memory_peak = now.memory_peak;
	found->pids_peak = now.pids_peak;
	found->oom_kills = now.oom_kills;
	found->refused_forks = now.refused_forks;
	usage->next_report = clock_monotonic_ms() + REPORT_MS;
	if (memcmp(found, &usage->told, sizeof *found) == 0)
		return;
	usage->told = *found;
	mux_send(mux,
	         (struct mux_frame){.kind = GUEST_USAGE, .size = sizeof *found, .body = found});
}

int usage_tick(struct usage *usage)
{
	uint64_t now = clock_monotonic_ms();
	if (usage->next_look && now >= usage->next_look)
		await_writes(usage);
	uint64_t next =
		usage->next_look ? MIN(usage->next_look, usage->next_report) : usage->next_report;
	return next > now ? (int)(next - now) : 0;
}
