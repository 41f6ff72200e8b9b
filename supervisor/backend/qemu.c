#include "supervisor/backend/qemu.h"

#include "base/clock.h"
#include "base/units.h"
#include "supervisor/backend/split.h"

#include <time.h>

/* Linux never sets up this machine's legacy interrupt controller, and would take a tick of the
 * timer that came through it for a divide error. So it is off. */
#define FIXED_OPTIONS \
	"-nodefaults -no-user-config -display none -no-reboot -machine " \
	"microvm,rtc=on,pic=off,pcie=off,usb=off " \
	"-sandbox on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny " \
	"-kernel " QEMU_KERNEL " -initrd " QEMU_INITRAMFS " -serial file:/dev/stderr " \
	"-chardev stdio,id=host,signal=off -device virtio-serial-device,max_ports=2 " \
	"-device virtserialport,chardev=host,nr=1"

/* A panic ends QEMU. The rest spares the kernel what a guest of ours has no use for: hardware to
 * probe, self-tests, security modules that have no policy, tracing, and the type information that
 * BPF programs need. An initcall that a kernel lacks is ignored. */
#define KERNEL_OPTIONS \
	"console=ttyS0 quiet panic=-1 reboot=t pci=off 8250.nr_uarts=1 no_timer_check nowatchdog " \
	"cryptomgr.notests audit=0 lsm=landlock rcupdate.rcu_expedited=1 " \
	"initcall_blacklist=tracer_init_tracefs,trace_eval_init,slab_sysfs_init,crypto_kdf108_" \
	"init," \
	"cubictcp_register,bpf_rstat_kfunc_init,init_zswap,init_encrypted,init_ima"

enum { CALIBRATION_MS = 3, CALIBRATION_TRIES = 8 };

struct reading {
	uint64_t ticks, nanoseconds;
};

static uint64_t read_ticks(void)
{
#ifdef __x86_64__
	return __builtin_ia32_rdtsc();
#else
	return 0;
#endif
}

/* The try that took the fewest ticks was not interrupted. */
static struct reading read_clocks(void)
{
	struct reading best = {0};
	uint64_t shortest = UINT64_MAX;
	for (int i = 0; i < CALIBRATION_TRIES; i++) {
		struct timespec now;
		uint64_t before = read_ticks();
		clock_gettime(CLOCK_MONOTONIC, &now);
		uint64_t took = read_ticks() - before;
		if (took < shortest)
			best = (struct reading){before,
			                        (uint64_t)(now.tv_sec * 1000000000 + now.tv_nsec)};
		shortest = took < shortest ? took : shortest;
	}
	return best;
}

/* An emulated guest reads the host's time stamp counter, and cannot find its rate by itself. With a
 * wrong one, each of its seconds would be too long or too short. */
static uint64_t measure_ticks_per_ms(void)
{
	struct reading first = read_clocks();
	clock_sleep_ms(CALIBRATION_MS);
	struct reading last = read_clocks();
	return (last.ticks - first.ticks) * 1000000 / (last.nanoseconds - first.nanoseconds);
}

PRINTF_LIKE(3, 4)
static void add_option(struct list *command, const char *name, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO_FREE char *value = mem_vformat(format, args);
	va_end(args);
	list_add(command, name);
	list_add(command, value);
}

/* An emulated processor does not speculate for the guest, so its kernel needs no defence there. */
static void add_processors(struct list *command, const struct machine *machine)
{
	add_option(command, "-smp", "%u", machine->cpus);
	if (machine->emulates) {
		add_option(command, "-accel", "tcg,tb-size=%d", MACHINE_CODE_CACHE_MIB);
		add_option(command, "-cpu", "max,la57=off");
		add_option(command, "-append",
		           KERNEL_OPTIONS " mitigations=off tsc=reliable tsc_early_khz=%lu",
		           measure_ticks_per_ms());
	} else {
		add_option(command, "-accel", "kvm");
		add_option(command, "-cpu", "host,-vmx,-svm,pmu=off");
		add_option(command, "-append", KERNEL_OPTIONS);
	}
}

static void add_share(struct list *command, const char *tag, const char *path, bool is_writable)
{
	add_option(command, "-fsdev", "local,id=%s,path=%s,security_model=none,multidevs=remap%s",
	           tag, path, is_writable ? "" : ",readonly=on");
	add_option(command, "-device", "virtio-9p-device,fsdev=%s,mount_tag=%s", tag, tag);
}

static void add_network(struct list *command, enum sandbox_network network)
{
	if (network == NETWORK_GATED)
		add_option(command, "-netdev", "tap,id=link,fd=%d", SPEC_TAP);
	else if (network == NETWORK_DEAD_END)
		add_option(command, "-netdev", "hubport,id=link,hubid=0");
	else
		return;
	add_option(command, "-device", "virtio-net-device,netdev=link");
}

struct list qemu_command(const char *program, const struct machine *machine,
                         const struct guest_setup *guest)
{
	AUTO_LIST struct list fixed = list_split(FIXED_OPTIONS, " ");
	struct list command = list_of(program, NULL);
	const struct root *root = &guest->spec.root;
	list_add_all(&command, &fixed);
	/* Some builds look for their firmware in /usr alone, wherever their program is. */
	if (machine->qemu_top) {
		add_option(&command, "-L", QEMU_TOP "/share/qemu");
		add_option(&command, "-L", QEMU_TOP "/share/seabios");
	}
	add_option(&command, "-m", "%luM", machine->memory / MIB);
	add_processors(&command, machine);
	add_share(&command, GUEST_ROOT_TAG, SPLIT_ROOT, false);
	for (size_t i = 0; i < root->count; i++)
		if (root->steps[i].kind == ROOT_SCRATCH && root->steps[i].text)
			add_share(&command, root->steps[i].text, root->steps[i].target, true);
	add_network(&command, guest->network);
	return command;
}
