/* The channel between the supervisor and paddock-relay, which serves the endpoint of --cdp.
 *
 * Its settings: "url", the endpoint's address, which ends in the token; "max_delivered", in bytes;
 * the flag "is_recorded"; and with --login, "login", the state to load. */
#pragma once

#include "policy/paths.h"
#include "protocol/helper.h"

enum relay_message {
	/* From the relay: the browser answers, and has the login. */
	RELAY_READY = 2,
	/* From the relay, a few times a second at most: a client has sent something. */
	RELAY_USED,
	/* From the relay: whether this is the last piece; the next piece of the login's JSON. */
	RELAY_LOGIN,
	/* From the relay: a phrase for the closing line. */
	RELAY_REMARK,
	/* To the relay: finish the download under way, save the login, and exit. */
	RELAY_FINISH,
	/* To the relay of a pooled sandbox, before any client has the address: the new
	 * "max_delivered". It may carry a file with the login to load. RELAY_READY follows. */
	RELAY_TAKEN,

	/* On RELAY_REQUESTS. The reply has the same type, or is MESSAGE_FAILED. */
	/* Start the browser, after ending the one that there is. */
	RELAY_START_BROWSER,
	/* The reply carries a socket, not yet connected, that reaches the sandbox's loopback. */
	RELAY_SOCKET,
	/* The replies to these two carry the caller's end of a copy (transfer/frame.h). */
	/* The number of a folder in ROOT_UPLOADS; the name that the file gets there. */
	RELAY_UPLOAD,
	/* The number of a RELAY_INCOMING folder; the file's name there, a slash, and its new name.
	 */
	RELAY_DOWNLOAD,
};

enum { RELAY_REQUESTS = HELPER_FIRST_OWN_FD, RELAY_LISTENER, RELAY_PORTER };

/* The browser's own port inside. It lies below those that the kernel hands out. */
enum { RELAY_BROWSER_PORT = 29222 };
enum { RELAY_MAX_REMARKS = 4 };

/* With a number after it: where the browser writes the downloads for one folder of a client. */
#define RELAY_INCOMING ROOT_DOWNLOADS "/.incoming-"
