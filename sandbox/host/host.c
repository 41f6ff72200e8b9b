#include "sandbox/host/host.h"

static struct host current = {
	.runtime_dir = "/run/paddock",
	.lease_dir = "/run/paddock/slots",
	.partial_dir = "/run/paddock/partial",
	.empty_dir = "/run/paddock/empty",
	.state_dir = "/var/lib/paddock",
	.profiles_dir = "/etc/paddock/profiles",
	.spool_dir = "/var/spool/paddock",
	/* Above the ranges of useradd and of systemd's containers, and below 2^31, which some
         * programs read as negative. */
	.first_id = 2100000000,
	.first_image_id = 2120000000,
	.image_ids = IMAGE_IDS,
	.maps_owners = true,
	.makes_devices = true,
	.image_overlay = "redirect_dir=on,xino=on",
	.workspace_overlay = "redirect_dir=off,xino=off",
};

const struct host *host_current(void)
{
	return &current;
}

void host_become_rootless(const char *runtime_dir, const char *state_dir)
{
	current = (struct host){
		.is_rootless = true,
		.runtime_dir = runtime_dir,
		.lease_dir = mem_format("%s/slots", runtime_dir),
		.partial_dir = mem_format("%s/partial", runtime_dir),
		.empty_dir = mem_format("%s/empty", runtime_dir),
		.state_dir = state_dir,
		/* The leases end just below nobody's id. Other containers use the low ids most. */
		.first_id = 32760,
		/* All of an image's files are the user's own. */
		.image_ids = 1,
		.image_overlay = "userxattr,redirect_dir=nofollow,xino=off",
		.workspace_overlay = "userxattr,redirect_dir=nofollow,xino=off",
	};
}
