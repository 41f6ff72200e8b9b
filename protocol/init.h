/* paddock-init PAYLOAD_PID BACKSTOP_MS starts with every signal blocked and these descriptors. */
#pragma once

enum {
	INIT_CHANNEL = 3,
	/* A pipe on which one byte lets the payload start. */
	INIT_RELEASE,
};
