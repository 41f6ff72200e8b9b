/* The channel between an open sandbox's front and a connector, which serves one program outside,
 * such as the Python package. The connector has no root, and so cannot reach the control socket.
 * This channel stands in for that, with the rights that its caller had. */
#pragma once

/* The connector's descriptors. Its one argument says who its caller is. Only that of a pooled
 * sandbox has the second, which leads to the claimer and carries one CONNECTION_TAKE. */
enum { CONNECTOR_CHANNEL = 3, CONNECTOR_CLAIMER };

enum connection_message {
	/* To the connector. The text is the JSON that `paddock open` prints, with "may_approve". It
	 * carries the events file. A sandbox that fails to open skips this message. */
	CONNECTION_READY = 2,
	/* To the connector, last of all. It carries a file with the result, on one line. */
	CONNECTION_ENDED,
	/* To the front. It carries a socket on which a request of protocol/control.h waits. */
	CONNECTION_REQUEST,
	/* To the front: the sandbox is to outlast this channel. */
	CONNECTION_DETACH,
	/* To the claimer, before CONTROL_TAKE. It carries a file with what the taker asks for. */
	CONNECTION_TAKE,
};
