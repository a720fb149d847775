"""Messages built by hand, because no library would agree to send them."""


def block(width, data):
    return len(data).to_bytes(width, "big") + data


def client_hello(server_name, padding=0, record_size=16384, more=b""):
    extensions = b"\x00\x00" + block(2, block(2, b"\x00" + block(2, server_name)))
    extensions += b"\x00\x15" + block(2, bytes(padding)) + more
    body = (b"\x03\x03" + bytes(32) + block(1, b"") + block(2, b"\xc0\x2b") + block(1, b"\x00")
            + block(2, extensions))
    handshake = b"\x01" + block(3, body)
    return b"".join(b"\x16\x03\x01" + block(2, handshake[at:at + record_size])
                    for at in range(0, len(handshake), record_size))


def dns_query(labels, kind=1):
    header = b"\x12\x34\x01\x00\x00\x01" + bytes(6)
    name = b"".join(block(1, label) for label in labels) + b"\x00"
    return header + name + kind.to_bytes(2, "big") + b"\x00\x01"


def chunked(*pieces):
    return b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in (*pieces, b""))
