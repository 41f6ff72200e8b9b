/* Carries out the front's requests (protocol/vm.h), and takes connections for the guest's ports. */
#pragma once

#include "protocol/vm.h"
#include "vm/helper/commands.h"

struct port_listener {
	int fd;
	uint16_t port;
};

/* Starts as {0}, but for `commands`. */
struct requests {
	struct commands *commands;
	struct port_listener listeners[VM_MAX_LISTENERS];
	size_t listener_count;
	uint32_t connection_count;
};

/* Serves the requests up to the next VM_FRAME. Returns 0 once the front has closed its end. */
int requests_serve(struct requests *requests, struct error *err);

/* Takes the connection that waits on `listener`. */
void requests_accept(struct requests *requests, const struct port_listener *listener);
