/* The kinds of device. Each takes over its descriptor, even if it fails. */
#pragma once

#include "launch/kvm/virtio/device.h"

struct device *console_device_new(int line);
MUST_CHECK struct device *fs_device_new(int root, const char *tag, struct error *err);

/* `tap` does not block, and each of its packets begins with a struct virtio_net_hdr_v1. */
struct device *net_device_new(int tap, const uint8_t mac[6]);
struct device *rng_device_new(void);
