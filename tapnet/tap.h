/* The link between a sandbox and the one virtual machine in it. */
#pragma once

/*
 * The other half of the block in links.h. The guest routes everything, SANDBOX_RESOLVER too,
 * through the gateway. These are conveniences: no decision rests on a guest's addresses.
 */
#define TAP_GATEWAY_V4 "192.0.0.5"
#define TAP_GUEST_V4 "192.0.0.6"
#define TAP_PREFIX_V4 30
#define TAP_GATEWAY_V6 "fd65:7865:6174:1::1"
#define TAP_GUEST_V6 "fd65:7865:6174:1::2"
#define TAP_PREFIX_V6 64

/* Lists of six bytes, for an initialiser's braces. */
#define TAP_GATEWAY_MAC 0x02, 0x65, 0x78, 0x00, 0x00, 0x01
#define TAP_GUEST_MAC 0x02, 0x65, 0x78, 0x00, 0x00, 0x02

/* What every emulated card accepts. Segmentation offload makes a larger one needless. */
#define TAP_MTU 1500
