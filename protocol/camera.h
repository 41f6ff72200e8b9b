/* The channel between the supervisor and paddock-camera, which takes the frames of --record.
 *
 * Its settings: "redact"; and "source", an enum camera_source. It gets its sockets as the relay
 * does, with RELAY_SOCKET on RELAY_REQUESTS, and exits when it is refused one. */
#pragma once

#include "protocol/relay.h"

/* Each source listens on the sandbox's loopback. */
enum camera_source {
	CAMERA_OFF,
	/* The bundled agent, on CAMERA_AGENT_PORT. It sends lines of "action TEXT" and of "frame
	 * BASE64". */
	CAMERA_AGENT,
	/* The X server of --display. */
	CAMERA_SCREEN,
	/* A browser's DevTools, on RELAY_BROWSER_PORT. */
	CAMERA_PAGES,
};

enum { CAMERA_SCREEN_PORT = 6000, CAMERA_AGENT_PORT = RELAY_BROWSER_PORT + 1 };

enum camera_message {
	/* From the camera: whether the frame is a PNG, and not a JPEG; and whether it takes the
	 * place of the last one. It carries a file with the image. */
	CAMERA_FRAME = 2,
	/* From the camera: what was done in the browser, redacted. */
	CAMERA_ACTION,
	/* From the camera: an image was too large, or was no image. */
	CAMERA_FRAME_LOST,
};

enum { CAMERA_MAX_FRAME_SIZE = 4 << 20 };
