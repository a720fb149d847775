/* All that answers the guest's ports and device memory. It knows nothing of KVM. */
#pragma once

#include <stdatomic.h>

#include "launch/kvm/machine.h"
#include "launch/kvm/serial.h"
#include "launch/kvm/virtio/device.h"

/* In the order of their slots, which is also how the guest numbers them. */
enum {
	BOARD_CONSOLE,
	BOARD_FS,
	BOARD_NET,
	BOARD_RNG
};

struct board {
	struct wiring *wiring;
	struct serial serial;
	atomic_uint pci_address;
	struct pci_function host_bridge;
	struct device *devices[PCI_DEVICES];
};

/* Takes over the tap, the root and the line. Even after a failure, call board_free(). */
MUST_CHECK int board_init(struct board *board, const struct machine_spec *spec,
			  const struct guest_memory *memory, struct wiring *wiring,
			  struct error *err);
void board_free(struct board *board);

/* Any thread may call these. */
void board_port_access(struct board *board, uint16_t port, struct access *access);
void board_memory_access(struct board *board, uint64_t address, struct access *access);
