/* A KVM virtual machine: its memory, processors and devices. It lives as long as its process. */
#pragma once

#include <stdint.h>

#include "lib/base/buffer.h"
#include "lib/base/error.h"

#define MACHINE_CPUS_MAX 64
#define MACHINE_FS_TAG "root"

struct machine_spec {
	int kvm;
	int kernel; /* an ELF vmlinux, or a bzImage */
	int initramfs;
	const char *command_line;
	uint64_t memory_bytes;
	unsigned int cpus;
	int tap; /* attached, with IFF_NO_PI and IFF_VNET_HDR */
	uint8_t mac[6];
	int root; /* O_PATH: the directory that virtio-fs serves */
	int line; /* a stream socket, whose bytes are those of the guest's one virtio port */
	/* Called once, from any thread, if the guest resets, powers off or breaks a device. */
	void (*on_end)(void *context, const char *cause);
	void *context;
};

struct machine;

/*
 * Takes over the descriptors. The guest does not run yet, and there are no threads. After a
 * failure, some descriptors stay open until the process ends.
 */
MUST_CHECK struct machine *machine_create(const struct machine_spec *spec, struct error *err);

/* Starts its threads, which inherit the caller's signal mask and seccomp filter. */
MUST_CHECK int machine_start(struct machine *machine, struct error *err);

/* Adds the last lines of the serial console, which are the guest's own bytes. Any thread may. */
void machine_console_tail(struct machine *machine, struct buffer *out);
