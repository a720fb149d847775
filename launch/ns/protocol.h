/* What the broker and the sandbox's init say to each other. */
#pragma once

enum init_message {
	/* From the broker. */
	INIT_MOUNT,  /* steps of the view */
	INIT_SEAL,   /* a struct sandbox_seal: its two flags, then blocks */
	INIT_RUN,    /* a struct sandbox_start: its numbers, with its descriptors */
	INIT_SIGNAL, /* its number, and whether it is for the whole process group: a byte each */
	INIT_FOREGROUND,  /* whether the workload is to be in its terminal's foreground: a byte */
	INIT_JOIN,	  /* a struct joiner_order, with its descriptors */
	INIT_JOIN_SIGNAL, /* its id, and a signal's number */
	INIT_IDS, /* from init, that it waits for its ids to be mapped; then back, that they are */
	/* From init. */
	INIT_FAILED,  /* why */
	INIT_NETWORK, /* the descriptors that the network hook made */
	INIT_SEALED,  /* the descriptors of enum sandbox_handle */
	INIT_STATUS,  /* the workload's wait status, in two bytes */
};
