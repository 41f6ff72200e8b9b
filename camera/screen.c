/* The screen of --display. The X server says when something has been drawn, so a screen that stands
 * still costs nothing. */
#include "base/clock.h"
#include "base/fd.h"
#include "camera/camera.h"
#include "protocol/camera.h"
#include "relay/supervisor.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <xcb/damage.h>

enum { PIXEL_SIZE = 4, CARET_WIDTH = 2, PAUSE_MS = 100 };

struct screen {
	xcb_connection_t *connection;
	xcb_window_t root;
	uint16_t width, height;
	/* The last picture that was sent, or NULL. */
	xcb_get_image_reply_t *sent;
};

static void close_screen(struct screen *screen)
{
	xcb_disconnect(screen->connection);
	free(screen->sent);
}

/* A black screen has no window: the browser has not opened yet, or has closed. */
static bool is_black(const uint8_t *pixels, size_t size)
{
	return !pixels[0] && memcmp(pixels, pixels + 1, size - 1) == 0;
}

/* A blinking caret is no change. It would soon push every other frame out. */
static bool has_changed(const struct screen *screen, const uint8_t *pixels)
{
	const uint8_t *before = xcb_get_image_data(screen->sent);
	size_t row = (size_t)screen->width * PIXEL_SIZE, left = SIZE_MAX, right = 0;
	for (size_t start = 0; start < row * screen->height; start += row) {
		if (memcmp(before + start, pixels + start, row) == 0)
			continue;
		for (size_t at = 0; at < row; at++)
			if (before[start + at] != pixels[start + at]) {
				left = MIN(left, at / PIXEL_SIZE);
				right = MAX(right, at / PIXEL_SIZE);
			}
		if (right - left >= CARET_WIDTH)
			return true;
	}
	return false;
}

static bool take_picture(struct screen *screen, struct sender *sender)
{
	xcb_get_image_cookie_t request =
		xcb_get_image(screen->connection, XCB_IMAGE_FORMAT_Z_PIXMAP, screen->root, 0, 0,
	                      screen->width, screen->height, UINT32_MAX);
	AUTO_FREE xcb_get_image_reply_t *picture =
		xcb_get_image_reply(screen->connection, request, NULL);
	size_t size = (size_t)screen->width * screen->height * PIXEL_SIZE;
	if (!picture || !size || (size_t)picture->length * 4 != size)
		return false;
	const uint8_t *pixels = xcb_get_image_data(picture);
	if (is_black(pixels, size) || (screen->sent && !has_changed(screen, pixels)))
		return true;
	unsigned char *image = NULL;
	unsigned long image_size = 0;
	if (tjCompress2(sender->encoder, pixels, screen->width, 0, screen->height, TJPF_BGRX,
	                &image, &image_size, TJSAMP_420, SENDER_JPEG_QUALITY, 0) < 0)
		image_size = 0;
	sender_send_frame(sender, image, image_size);
	tjFree(image);
	free(screen->sent);
	screen->sent = mem_take(&picture);
	return true;
}

static bool await_drawing(const struct screen *screen)
{
	xcb_flush(screen->connection);
	xcb_generic_event_t *event = xcb_wait_for_event(screen->connection);
	for (; event; event = xcb_poll_for_queued_event(screen->connection))
		free(event);
	return !xcb_connection_has_error(screen->connection);
}

/* libxcb trusts the lengths in the server's greeting. */
static const xcb_screen_t *first_screen(xcb_connection_t *connection)
{
	if (xcb_connection_has_error(connection))
		return NULL;
	const xcb_setup_t *setup = xcb_get_setup(connection);
	size_t size = 8 + 4 * (size_t)setup->length;
	if (size < sizeof *setup)
		return NULL;
	const xcb_screen_t *first = xcb_setup_roots_iterator(setup).data;
	return (size_t)((const char *)(first + 1) - (const char *)setup) <= size ? first : NULL;
}

int screen_follow(struct sender *sender, struct error *err)
{
	int fd = supervisor_dial(CAMERA_SCREEN_PORT, "the X server", err);
	TRY(fd);
	AUTO(close_screen) struct screen screen = {.connection = xcb_connect_to_fd(fd, NULL)};
	xcb_connection_t *connection = screen.connection;
	const xcb_screen_t *first = first_screen(connection);
	if (!first)
		return 0;
	screen.root = first->root;
	screen.width = first->width_in_pixels;
	screen.height = first->height_in_pixels;
	xcb_damage_damage_t damage = xcb_generate_id(connection);
	xcb_discard_reply(connection, xcb_damage_query_version(connection, 1, 1).sequence);
	xcb_damage_create(connection, damage, screen.root, XCB_DAMAGE_REPORT_LEVEL_NON_EMPTY);
	while (await_drawing(&screen)) {
		xcb_damage_subtract(connection, damage, XCB_NONE, XCB_NONE);
		if (!take_picture(&screen, sender))
			break;
		clock_sleep_ms(PAUSE_MS);
	}
	return 0;
}
