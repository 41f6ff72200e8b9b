/* The frames between paddock-vm on the host and paddock-guest, the first process of a virtual
 * machine. They travel on one virtio-serial port; vm/mux/mux.h has their form.
 *
 * The guest obeys whatever the host sends. The host takes what the guest sends as a claim: it opens
 * nothing at the guest's word, and it chooses every number. A *command* is the sandbox's first,
 * with the number 0, or one of `exec`. A *stream* carries the bytes of one descriptor. */
#pragma once

#include <stdint.h>
#include <time.h>

/* The comment on each frame says what its id and its value are, and then what follows it. */
enum guest_frame {
	/* Either way, for a stream. Its next bytes follow. */
	GUEST_DATA = 1,
	/* A stream, and how many more of its bytes have been written out at the far end. */
	GUEST_TAKEN,
	/* A stream that has no more bytes, and whether its connection was reset. */
	GUEST_END,
	/* A stream whose bytes nobody reads any more. */
	GUEST_REFUSED,

	/* To the guest. The number 0, and the first of three streams. A struct guest_setup and a
	 * struct guest_command follow (sandbox/vm/guest.h). */
	GUEST_START,
	/* The same for a further command, with no struct guest_setup. */
	GUEST_EXEC,
	/* A struct guest_go follows. */
	GUEST_GO,
	/* The value is the grace, as for INIT_CLOSE. */
	GUEST_CLOSE,
	/* The value is a signal for the first command. */
	GUEST_SIGNAL,
	/* A command, which is killed with all that it has started. */
	GUEST_END_COMMAND,
	/* The `terminal` of a struct guest_command. A struct winsize follows. */
	GUEST_RESIZE,
	/* A command, and the errno for its waiting call, or 0 to let that go on. */
	GUEST_ANSWER,
	/* A port of the guest's loopback, and the stream for a connection to it. */
	GUEST_CONNECT,
	/* The value is a stream on which to serve one copy (transfer/inside.h). */
	GUEST_COPY,

	/* From the guest, each for a command. These stand for the messages of protocol/init.h, and
	 * have the same value and text. GUEST_EXITED comes only after the command's output. */
	GUEST_BUILT,
	GUEST_STARTING,
	GUEST_EXEC_FAILED,
	GUEST_NO_ROUTE,
	GUEST_EXITED,
	GUEST_FAILED,
	/* The command's channel has closed. */
	GUEST_ENDED,
	/* One of the command's processes waits in a system call, which follows as
	 * helpers/recorder/arguments.h encodes it. */
	GUEST_CALL,
	/* None of its processes is left. */
	GUEST_CALLS_END,
	/* For no command. A struct guest_usage follows. */
	GUEST_USAGE,
	GUEST_FRAMES
};

enum {
	/* What may follow a frame from the guest, and one from the host. */
	GUEST_MAX_CLAIM_SIZE = 64 << 10,
	GUEST_MAX_ORDER_SIZE = 48 << 20,
	/* The first command, those of `exec`, the display and the browser, and a few to spare. */
	GUEST_MAX_COMMANDS = 40,
};

/* A guest has no good clock and no source of chance of its own. */
struct guest_go {
	struct timespec now;
	uint8_t seed[32];
};

struct guest_usage {
	uint64_t memory_now, memory_peak, pids_peak, oom_kills, refused_forks;
	/* A bit for each enum scratch_place that has been full. */
	uint64_t full_places;
	/* The machine is ending before its network has delivered all that was sent. */
	uint64_t has_unsent_traffic;
	/* The commands that have lost a process to the memory limit. A 0 stands for none. */
	uint32_t out_of_memory[GUEST_MAX_COMMANDS];
};
