/* The parts of DHCP messages, as string literals. */
#pragma once

#define ZERO4 "\0\0\0\0"
#define ZERO16 ZERO4 ZERO4 ZERO4 ZERO4
#define ZERO64 ZERO16 ZERO16 ZERO16 ZERO16
#define GUEST "\xc0\0\0\6"
#define GATEWAY "\xc0\0\0\5"
#define STRANGER "\xc6\x33\x64\7"

#define HEAD(operation, present, yours) \
	operation "\1\6\0" \
		  "ID42" \
		  "\0\0\x80\0" present yours ZERO4 ZERO4 "MACMAC" \
		  "\0\0" ZERO4 ZERO4 ZERO64 ZERO64 ZERO64 "\x63\x82\x53\x63"
#define FROM(present) HEAD("\1", present, ZERO4)

#define DISCOVER "\x35\1\1"
#define REQUEST "\x35\1\3"
#define INFORM "\x35\1\x08"
#define WANTED(address) "\x32\4" address
#define SERVER(address) "\x36\4" address
#define CLIENT "\x3d\3\1me"
#define END "\xff"
