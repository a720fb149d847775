"""Watching the link, so that "nothing left the host" covers every address and port.

The kernel queues each packet here as it is sent, so there is no thread to fall behind.
"""
import socket
from typing import NamedTuple, Optional

from .network import LINK

ETH_P_ALL, ETH_P_IP, ETH_P_IPV6 = 0x0003, 0x0800, 0x86DD
TCP_SYN, TCP_ACK = 0x02, 0x10
ECHO_V4, ECHO_V6 = (socket.IPPROTO_ICMP, 8), (socket.IPPROTO_ICMPV6, 128)
HEADERS_MAX = 128


class Departure(NamedTuple):
    protocol: str
    address: str
    port: int


def _parse(ethertype: int, packet: bytes) -> Optional[Departure]:
    if ethertype == ETH_P_IP:
        protocol, payload = packet[9], packet[(packet[0] & 15) * 4:]
        address = socket.inet_ntop(socket.AF_INET, packet[16:20])
    elif ethertype == ETH_P_IPV6:
        protocol, payload = packet[6], packet[40:]
        address = socket.inet_ntop(socket.AF_INET6, packet[24:40])
    else:
        return None
    port = int.from_bytes(payload[2:4], "big")
    if protocol == socket.IPPROTO_TCP and payload[13] & (TCP_SYN | TCP_ACK) == TCP_SYN:
        return Departure("tcp", address, port)
    if protocol == socket.IPPROTO_UDP:
        return Departure("udp", address, port)
    if (protocol, payload[0]) in (ECHO_V4, ECHO_V6):
        return Departure("icmp", address, 0)
    return None


class Wire:
    """Records the start of each conversation that the host begins, until its queue is full."""

    def __init__(self) -> None:
        self._seen: list[Departure] = []
        self._tap = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM)
        self._tap.bind((LINK, ETH_P_ALL))
        self._tap.setblocking(False)

    @property
    def departures(self) -> list[Departure]:
        while True:
            try:
                packet, (_, ethertype, direction, *_) = self._tap.recvfrom(HEADERS_MAX)
            except BlockingIOError:
                return list(self._seen)
            if direction == socket.PACKET_OUTGOING and (departure := _parse(ethertype, packet)):
                self._seen.append(departure)

    def close(self) -> None:
        self._tap.close()
