#include "supervisor/plan/machine.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/units.h"
#include "protocol/relay.h"
#include "sandbox/host/host.h"
#include "sandbox/program.h"
#include "supervisor/caller/mode.h"
#include "supervisor/plan/plan.h"
#include "supervisor/plan/private.h"
#include "supervisor/workload/display.h"

#include <fcntl.h>
#include <linux/kvm.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define KERNEL_DIR "/var/lib/paddock-vm"
#define QEMU "qemu-system-x86_64"
#define QEMU_FOLDERS "/usr/local/bin:/usr/bin"

#ifdef __x86_64__
#define HAS_MICROVM true
#else
#define HAS_MICROVM false
#endif

enum {
	/* The guest's kernel takes this much, and a part of the rest for its tables. */
	KERNEL_MEMORY = 128 * MIB,
	KERNEL_SHARE = 32,
	/* QEMU's own memory, and what it adds for translated code when it emulates. */
	QEMU_MEMORY = 128 * MIB,
	EMULATOR_MEMORY = 2 * MACHINE_CODE_CACHE_MIB * MIB,
	/* Besides one thread for each processor, QEMU has up to 64 for the shared files. */
	QEMU_THREADS = 128,
	MAX_CPUS = 255,
	BOOT_MS = 120000,
};

static int check_kvm(struct error *err)
{
	AUTO_CLOSE int kvm = open("/dev/kvm", O_RDWR | O_CLOEXEC);
	/* The plan of `paddock check` may be for a run that root will start. */
	if (kvm < 0 ? errno == EACCES && geteuid() != 0 : ioctl(kvm, KVM_GET_API_VERSION, 0) > 0)
		return 0;
	if (errno == EACCES && host_current()->is_rootless)
		return error_set(
			err, EACCES,
			"--isolation vm needs KVM, and you may not open /dev/kvm; run `sudo "
			"usermod -aG kvm \"$USER\"`, and log in again; " MACHINE_NO_KVM);
	error_fill(err, 0, "--isolation vm needs KVM, and /dev/kvm does not work");
	return error_remedy(err,
	                    "turn on virtualization in the firmware, or nested virtualization for "
	                    "this machine; " MACHINE_NO_KVM);
}

/* A QEMU outside /usr has its firmware and its modules beside its program. */
static int find_qemu(struct machine *machine, const char *named, const char *state_dir,
                     struct error *err)
{
	AUTO_FREE char *path = named ? mem_strdup(named) : program_search(QEMU, QEMU_FOLDERS);
	if (!path)
		return error_set(err, ENOENT,
		                 "--isolation vm needs " QEMU "; " MACHINE_NOT_INSTALLED);
	if (!(machine->qemu = realpath(path, NULL)))
		return error_system(err, "cannot find QEMU at %s", path);
	if (path_within(machine->qemu, "/usr"))
		return 0;
	AUTO_FREE char *folder = path_parent(machine->qemu);
	AUTO_LIST struct list homes = {0};
	machine->qemu_top =
		strcmp(path_name(folder), "bin") == 0 ? path_parent(folder) : mem_take(&folder);
	TRY(private_find_homes(&homes, err));
	return private_check(machine->qemu_top, &homes, state_dir, err) < 0
	               ? error_context(err, "QEMU's folder")
	               : 0;
}

char *machine_kernel_dir(void)
{
	AUTO_FREE char *own = mode_user_folder("XDG_DATA_HOME", ".local/share", "paddock-vm");
	return host_current()->is_rootless && access(own, F_OK) == 0 ? mem_take(&own)
	                                                             : mem_strdup(KERNEL_DIR);
}

static int find_kernel(struct machine *machine, const char *named, struct error *err)
{
	struct stat status;
	AUTO_FREE char *path = named ? mem_strdup(named) : machine_kernel_dir();
	if (named && stat(named, &status) < 0)
		return error_system(err, "cannot find the kernel %s", named);
	if (named && !S_ISDIR(status.st_mode)) {
		machine->kernel = mem_strdup(named);
		return 0;
	}
	machine->kernel = path_join(path, "kernel");
	machine->modules = path_join(path, "modules.cpio");
	if (access(machine->kernel, F_OK) == 0)
		return 0;
	if (named)
		return error_set(err, ENOENT,
		                 "%s has no kernel; `paddock-prepare-kernel -o %s` puts one there",
		                 named, named);
	return error_set(err, ENOENT, "--isolation vm needs a kernel in %s; " MACHINE_NOT_INSTALLED,
	                 path);
}

static void add_port(struct machine *machine, uint64_t port)
{
	for (size_t i = 0; i < machine->port_count; i++)
		if (machine->ports[i] == port)
			return;
	machine->ports[machine->port_count++] = (uint16_t)port;
}

/* The files of the places that the host keeps are charged to QEMU, which writes them. */
static void plan_size(struct plan *plan)
{
	const struct resource_limits *limits = &plan->sandbox.limits;
	struct machine *machine = &plan->machine;
	cpu_set_t usable;
	unsigned most = sched_getaffinity(0, sizeof usable, &usable) < 0
	                        ? MAX_CPUS
	                        : MIN((unsigned)CPU_COUNT(&usable), MAX_CPUS);
	machine->cpus = limits->cpus > 0 ? MIN((unsigned)(limits->cpus + 0.999), most) : most;
	machine->memory =
		roundup(limits->memory + limits->memory / KERNEL_SHARE + KERNEL_MEMORY, 2 * MIB);
	plan->host_limits.pids = QEMU_THREADS + machine->cpus;
	plan->host_limits.memory = machine->memory + machine->memory / 256 + QEMU_MEMORY +
	                           (machine->emulates ? EMULATOR_MEMORY : 0);
	for (enum scratch_place place = 0; place < SCRATCH_PLACES; place++)
		if (machine_shares_place(place))
			plan->host_limits.memory += plan->scratch_sizes[place];
	plan->start_ms = BOOT_MS;
}

bool machine_shares_place(enum scratch_place place)
{
	return place != SCRATCH_HOME && place != SCRATCH_TMP && place != SCRATCH_SHM;
}

int machine_plan(struct plan *plan, const struct profile_settings *settings, const char *state_dir,
                 struct error *err)
{
	struct machine *machine = &plan->machine;
	if (!settings->isolation && settings->vm.json)
		return error_invalid(
			err, "--vm-emulate, --vm-kernel, --vm-qemu and the profile's \"vm\" "
			     "need --isolation vm");
	if (!settings->isolation || strcmp(settings->isolation, "vm") != 0)
		return 0;
	if (!HAS_MICROVM)
		return error_set(err, ENOTSUP, "--isolation vm needs an x86-64 host");
	machine->is_on = true;
	machine->emulates = settings->vm.emulate;
	if (!machine->emulates)
		TRY(check_kvm(err));
	TRY(find_qemu(machine, settings->vm.qemu, state_dir, err));
	TRY(find_kernel(machine, settings->vm.kernel, err));
	EACH (published, settings->network.publish)
		add_port(machine, published->port);
	if (settings->cdp || plan->camera == CAMERA_PAGES)
		add_port(machine, RELAY_BROWSER_PORT);
	if (plan->camera == CAMERA_AGENT)
		add_port(machine, CAMERA_AGENT_PORT);
	if (settings->display) {
		add_port(machine, DISPLAY_VNC_PORT);
		add_port(machine, CAMERA_SCREEN_PORT);
	}
	plan_size(plan);
	return 0;
}

void machine_free(struct machine *machine)
{
	mem_release(&machine->qemu);
	mem_release(&machine->qemu_top);
	mem_release(&machine->kernel);
	mem_release(&machine->modules);
}
