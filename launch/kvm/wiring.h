/* What devices need of the machine, and so all that a test without KVM has to supply. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "launch/kvm/layout.h"

#define VECTORS_EACH 5
#define VECTORS_MAX (PCI_DEVICES * VECTORS_EACH)

struct msi_message {
	uint32_t address_low, address_high, data;
};

/* Any thread may call these. */
struct wiring {
	void (*send_message)(struct wiring *wiring, unsigned int vector,
			     struct msi_message message);
	void (*pulse_serial)(struct wiring *wiring);
	void (*end)(struct wiring *wiring, const char *cause);
};

/* One read or write of a register. A read that nothing answers leaves `value` alone. */
struct access {
	bool write;
	unsigned int width; /* 1 to 8 bytes */
	uint64_t value;
};
