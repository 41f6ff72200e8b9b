#include "supervisor/backend/design.h"

#include "base/file.h"
#include "base/path.h"
#include "base/units.h"
#include "supervisor/backend/qemu.h"
#include "supervisor/backend/split.h"
#include "supervisor/builtin/builtin.h"
#include "supervisor/common/install.h"
#include "supervisor/plan/source.h"
#include "supervisor/plan/system.h"

#include <fcntl.h>
#include <linux/major.h>
#include <string.h>
#include <sys/sysmacros.h>

/* Where the libraries of a QEMU that is not the system's may be. */
#define QEMU_LIBRARIES QEMU_TOP "/lib:" QEMU_TOP "/lib64:" QEMU_TOP "/lib/x86_64-linux-gnu"

enum { KVM_MINOR = 232, MAX_INITRAMFS_PART = 16 * MIB };

/* The guest's init keeps no deadline: the outer one does, and the guest's clock is not to be
 * trusted. */
#define FOR_EVER_MS (UINT64_C(1) << 48)

static void pad_to_word(struct buffer *archive)
{
	buffer_add(archive, "\0\0\0", -archive->length % 4);
}

/* Appends one of Paddock's programs in cpio's "newc" form, which needs no closing entry here. */
static int add_program(struct buffer *archive, const char *program, const char *name,
                       struct error *err)
{
	AUTO_BUFFER struct buffer contents = {0};
	AUTO_FREE char *path = install_find_program(program, err);
	if (!path)
		return error_result(err);
	TRY(file_read_bytes(path, MAX_INITRAMFS_PART, &contents, err));
	enum { INODE, MODE, UID, GID, LINKS, TIME, SIZE, NAME_SIZE = 11, FIELDS = 13 };
	const size_t fields[FIELDS] = {[MODE] = S_IFREG | 0755,
	                               [LINKS] = 1,
	                               [SIZE] = contents.length,
	                               [NAME_SIZE] = strlen(name) + 1};
	pad_to_word(archive);
	buffer_add_text(archive, "070701");
	for (size_t i = 0; i < FIELDS; i++)
		buffer_format(archive, "%08zx", fields[i]);
	buffer_add(archive, name, fields[NAME_SIZE]);
	pad_to_word(archive);
	buffer_add(archive, contents.data, contents.length);
	pad_to_word(archive);
	return 0;
}

/* The programs are added for each run, so that a prepared kernel outlasts an upgrade of Paddock. */
static int add_initramfs(struct root *root, const struct machine *machine, struct error *err)
{
	AUTO_BUFFER struct buffer archive = {0};
	if (machine->modules)
		TRY(file_read_bytes(machine->modules, MAX_INITRAMFS_PART, &archive, err));
	TRY(add_program(&archive, "paddock-guest", "init", err));
	TRY(add_program(&archive, "paddock-init", "paddock-init", err));
	root_add_data(root, QEMU_INITRAMFS, archive.data, archive.length);
	return 0;
}

static int add_host_file(struct root *root, const char *path, const char *target, struct error *err)
{
	AUTO_SOURCE struct source source = SOURCE_NONE;
	TRY(source_open(path, &source, err));
	source_add_system(root, &source, target);
	return 0;
}

static int add_qemu_files(struct sandbox_spec *outer, const struct machine *machine,
                          struct error *err)
{
	struct root *root = &outer->root;
	TRY(system_add(root, NULL, err));
	TRY(add_host_file(root, machine->kernel, QEMU_KERNEL, err));
	TRY(add_initramfs(root, machine, err));
	if (!machine->emulates)
		root_add(root, ROOT_DEVICE, "/dev/kvm", NULL)->device =
			makedev(MISC_MAJOR, KVM_MINOR);
	list_add(&outer->environment, "PATH=/usr/bin");
	if (!machine->qemu_top)
		return 0;
	list_add(&outer->environment, "LD_LIBRARY_PATH=" QEMU_LIBRARIES);
	return add_host_file(root, machine->qemu_top, QEMU_TOP, err);
}

/* QEMU's own namespace has at most a loopback, on which paddock-vm stands in for the guest's ports.
 */
static struct sandbox_spec make_outer(const struct plan *plan)
{
	const struct sandbox_spec *spec = &plan->sandbox;
	struct sandbox_spec outer = {.user = spec->user,
	                             .workdir = mem_strdup("/"),
	                             .network = plan->machine.port_count ? NETWORK_LOOPBACK
	                                                                 : NETWORK_DOWN,
	                             .openings = spec->openings,
	                             .limits = plan->host_limits,
	                             .group = spec->group,
	                             .keeps_downloads = spec->keeps_downloads,
	                             .runs_machine = true,
	                             .lifetime_ms = spec->lifetime_ms + plan->start_ms};
	outer.user.uid = outer.user.gid = GUEST_PAYLOAD_ID;
	if (spec->network == NETWORK_GATED)
		outer.network = NETWORK_GATED;
	filter_append(&outer.filter, builtin_qemu_filter.code, builtin_qemu_filter.length);
	return outer;
}

/* It borrows all but its root from the plan. The host limits the processors' time. */
static struct guest_setup make_guest(const struct plan *plan)
{
	struct guest_setup guest = {.spec = plan->sandbox, .network = plan->sandbox.network};
	guest.spec.root = (struct root){0};
	guest.spec.network = NETWORK_OF_MACHINE;
	guest.spec.group = GROUP_PAYLOAD;
	guest.spec.limits.cpus = 0;
	guest.spec.keeps_downloads = false;
	guest.spec.lifetime_ms = FOR_EVER_MS;
	return guest;
}

int design_make(struct plan *plan, struct vm_design *design, struct sandbox_spec *outer,
                struct error *err)
{
	const struct machine *machine = &plan->machine;
	*outer = make_outer(plan);
	TRY(add_qemu_files(outer, machine, err));
	struct guest_setup guest = make_guest(plan);
	struct pack setup = {0};
	split_root(&plan->sandbox.root, &outer->root, &guest.spec.root);
	guest_setup_pack(&setup, &guest);
	AUTO_FREE char *program =
		machine->qemu_top
			? path_join(QEMU_TOP, path_within(machine->qemu, machine->qemu_top))
			: mem_strdup(machine->qemu);
	*design = (struct vm_design){.qemu = qemu_command(program, machine, &guest),
	                             .setup = setup.bytes,
	                             .limits = plan->sandbox.limits,
	                             .lifetime_ms = plan->sandbox.lifetime_ms,
	                             .boot_ms = plan->start_ms,
	                             .port_count = machine->port_count};
	memcpy(design->ports, machine->ports, sizeof design->ports);
	root_free(&guest.spec.root);
	return 0;
}

void design_free(struct vm_design *design)
{
	list_free(&design->qemu);
	buffer_free(&design->setup);
}
