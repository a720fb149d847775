/* What the broker and the sandbox's init say to each other. */
#pragma once

enum init_message {
	/* From the broker. */
	INIT_MOUNT,  /* steps of the view */
	INIT_SEAL,   /* a struct sandbox_seal: its two flags, then blocks */
	INIT_RUN,    /* nothing: start the workload */
	INIT_SIGNAL, /* its number, and whether it is for the whole process group: a byte each */
	/* From init. */
	INIT_FAILED,  /* why */
	INIT_NETWORK, /* the descriptors that the network hook made */
	INIT_SEALED,  /* the descriptors of enum sandbox_handle */
	INIT_EXITED,  /* the workload's wait status, in two bytes */
};
