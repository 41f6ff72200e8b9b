/* What the helper programs have in common: paddock-gate, paddock-recorder and paddock-collector.
 *
 * Each is started as `paddock-NAME UID FOLDER`, with every signal blocked. It loads its libraries,
 * makes the empty FOLDER its root, and becomes UID. Only then does it read anything: its settings,
 * which are JSON, and its messages. */
#pragma once

/* Its descriptors, after the three standard streams. */
enum { HELPER_CHANNEL = 3, HELPER_SETTINGS, HELPER_FIRST_OWN_FD };

/* The record keeps this many events of one type, so a helper only counts any more. */
enum { HELPER_MAX_EVENTS = 10000 };
