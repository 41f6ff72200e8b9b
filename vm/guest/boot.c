#include "vm/guest/boot.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "sandbox/host/host.h"
#include "vm/guest/network.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#define NEEDS_DRIVERS \
	"its kernel needs virtio-mmio, virtio-console, 9p over virtio and cgroup v2; virtio-net " \
	"for a network, and overlayfs for an image"

#define SHARE_OPTIONS "trans=virtio,version=9p2000.L,msize=512000,access=any,"

enum { PORT_TIMEOUT_MS = 5000 };

static int load_modules(const char *group, struct error *err)
{
	struct utsname system;
	uname(&system);
	AUTO_FREE char *folder = mem_format("/modules/%s/%s", system.release, group);
	AUTO_LIST struct list paths = file_glob(folder, "*.ko");
	EACH (path, paths) {
		AUTO_CLOSE int module = open(*path, O_RDONLY | O_CLOEXEC);
		if (module < 0 || (syscall(SYS_finit_module, module, "", 0) < 0 && errno != EEXIST))
			return error_system(err, "the guest cannot load %s", *path);
	}
	return 0;
}

static int mount_new(const char *source, const char *path, const char *type, unsigned long flags,
                     const char *options, struct error *err)
{
	AUTO_CLOSE int point = file_open_directory(AT_FDCWD, path, 0755);
	if (point >= 0 && mount(source, path, type, flags, options) == 0)
		return 0;
	error_fill(err, 0, "the guest cannot mount %s", path);
	return error_remedy(err, NEEDS_DRIVERS);
}

/* The port appears, and is then connected, a moment after its driver has been loaded. */
int boot_open_port(struct error *err)
{
	TRY(mount_new("dev", "/dev", "devtmpfs", 0, NULL, err));
	TRY(load_modules("base", err));
	AUTO_CLOSE int port = -1;
	for (int waited = 0; waited < PORT_TIMEOUT_MS; waited++, clock_sleep_ms(1)) {
		AUTO_LIST struct list ports = file_glob("/dev", "vport*p1");
		if (port < 0 && ports.count)
			port = open(ports.items[0], O_RDWR | O_CLOEXEC);
		if (port >= 0 && fd_wait(port, 0, 0) == -ETIMEDOUT)
			return fd_take(&port);
	}
	return error_set(err, ENODEV, "the guest has no port to the host; " NEEDS_DRIVERS);
}

/* pivot_root cannot leave the initramfs itself, so the container needs another mount to leave. */
static int leave_initramfs(struct error *err)
{
	TRY(mount_new("root", "/new", "tmpfs", 0, "mode=755", err));
	if (chdir("/new") < 0 || mkdir("dev", 0755) < 0 ||
	    mount("/dev", "dev", NULL, MS_MOVE, NULL) < 0 ||
	    mount(".", "/", NULL, MS_MOVE, NULL) < 0 || chroot(".") < 0)
		return error_system(err, "the guest cannot leave its initramfs");
	AUTO_CLOSE int empty = file_open_directory(AT_FDCWD, host_current()->empty_dir, 0755);
	TRY(mount_new("proc", "/proc", "proc", 0, NULL, err));
	return mount_new("cgroup2", "/sys/fs/cgroup", "cgroup2", 0, "nsdelegate", err);
}

/* Where only the guest writes, it may keep all that it has read. Elsewhere it caches only mapped
 * files; but before Linux 6.8, a mapped page would then overwrite a later write(). */
static const char *choose_options(const struct root_step *step)
{
	struct utsname kernel;
	if (step->kind != ROOT_SCRATCH || step->place == SCRATCH_WORKSPACE)
		return SHARE_OPTIONS "cache=loose";
	return uname(&kernel) == 0 && strverscmp(kernel.release, "6.8") >= 0
	               ? SHARE_OPTIONS "cache=mmap"
	               : SHARE_OPTIONS "cache=none";
}

/* Each write goes through at once, so that a full place fails the write and not a later flush. */
static int mount_share(struct root_step *step, struct error *err)
{
	AUTO_FREE char *path = path_join(GUEST_SHARES, step->text);
	unsigned long flags = MS_NOATIME | MS_SYNCHRONOUS;
	if (step->kind != ROOT_SCRATCH)
		flags = MS_NOATIME | MS_RDONLY;
	else if (step->place != SCRATCH_WORKSPACE)
		flags |= MS_NOEXEC;
	TRY(mount_new(step->text, path, "9p", flags, choose_options(step), err));
	step->fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return step->fd < 0 ? error_system(err, "the guest cannot open %s", path) : 0;
}

/* Only a mount with others beneath it needs an overlay, apart from an image. */
static bool needs_overlay(const struct root *root)
{
	for (size_t i = 0; i < root->count; i++) {
		const struct root_step *holder = root_holder(root, root->steps[i].target);
		if (root->steps[i].layers.count || (holder && holder->kind == ROOT_BIND))
			return true;
	}
	return false;
}

int boot_finish(struct guest_setup *setup, struct error *err)
{
	struct root *root = &setup->spec.root;
	if (setup->network >= NETWORK_DEAD_END)
		TRY(load_modules("network", err));
	if (needs_overlay(root))
		TRY(load_modules("overlay", err));
	TRY(leave_initramfs(err));
	/* The guest has little more than the payload's limit. On a host, an allocation beyond that
	 * succeeds, and the cgroup decides once it is used. */
	if (file_put(AT_FDCWD, "/proc/sys/vm/overcommit_memory", "1") < 0)
		return error_system(err, "the guest cannot set overcommit_memory");
	/* What is stored in a mapped file reaches the host within a tenth of a second. */
	if (file_put(AT_FDCWD, "/proc/sys/vm/dirty_expire_centisecs", "0") < 0 ||
	    file_put(AT_FDCWD, "/proc/sys/vm/dirty_writeback_centisecs", "10") < 0)
		return error_system(err, "the guest cannot set how soon it writes files back");
	if (network_set_up(setup->network, err) < 0)
		return error_remedy(err, NEEDS_DRIVERS);
	for (struct root_step *step = root->steps; step < root->steps + root->count; step++) {
		if ((step->kind == ROOT_IMAGE || step->kind == ROOT_SCRATCH) && step->text)
			TRY(mount_share(step, err));
		/* The host has left out a mount that the payload could not read. */
		if (step->is_optional && !file_exists(AT_FDCWD, step->text))
			step->kind = ROOT_DIRECTORY;
	}
	return 0;
}
