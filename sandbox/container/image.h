/* Mounts a container image: an overlay of its layers, with a tmpfs on top.
 *
 * The store keeps each of an image's ids as one of a range that the host has set aside. The layers
 * are idmapped, so that the ids of the image's user become the payload's, and the others stay as
 * they are. The payload's user namespace gives those their own numbers again. It can only see them:
 * it has no capability with which to take one. */
#pragma once

#include "sandbox/spec.h"

/* The uid map, or the gid map, of a payload that is `inside` there and `stored` in its image. */
char *image_payload_map(uid_t inside, uid_t stored, uid_t payload);

/* Returns a detached mount of the store. */
int image_open_store(const struct root_step *step, const struct sandbox_user *user, uid_t payload,
                     struct error *err);

/* Returns the overlay, still writable, or the finished tree, on a folder of the working directory.
 */
int image_mount(const struct root_step *step, struct error *err);
