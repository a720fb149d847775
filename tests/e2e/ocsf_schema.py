"""What OCSF 1.8.0 asks of the classes, objects and attributes that exeat uses.

Each shape lists attributes as NAME or NAME:OBJECT, with ! after those that are required. An
attribute that is not listed is an error, so a new one has to be looked up in the schema first.
"""
import ipaddress

RELEASE = "1.8.0"

# With the host and security_control profiles.
BASE = """time! category_uid! class_uid! activity_id! type_uid! severity_id! metadata:metadata!
    category_name class_name activity_name message count duration status_id status_code
    status_detail unmapped actor:actor device:device action_id action disposition_id
    firewall_rule:firewall_rule policy:policy"""
NETWORK = f"""{BASE} src_endpoint:network_endpoint dst_endpoint:network_endpoint
    traffic:network_traffic connection_info:network_connection_info"""
SYSTEM = f"{BASE} actor:actor! device:device!"

# class_uid: the name in the schema, its caption, its category's, and its own activity_ids.
CLASSES = {
    0: ("base_event", "Base Event", "Uncategorized", ()),
    1001: ("file_activity", "File System Activity", "System Activity", range(1, 15)),
    1007: ("process_activity", "Process Activity", "System Activity", range(1, 6)),
    2004: ("detection_finding", "Detection Finding", "Findings", range(1, 4)),
    4001: ("network_activity", "Network Activity", "Network Activity", range(1, 8)),
    4002: ("http_activity", "HTTP Activity", "Network Activity", range(1, 10)),
    4003: ("dns_activity", "DNS Activity", "Network Activity", (1, 2, 6)),
}

SHAPES = {
    "base_event": BASE,
    "file_activity": f"{SYSTEM} file:file!",
    "process_activity": f"{SYSTEM} process:process! exit_code",
    "detection_finding": f"{BASE} finding_info:finding_info!",
    "network_activity": NETWORK,
    "http_activity": f"{NETWORK} http_request:http_request http_response:http_response",
    "dns_activity": f"{NETWORK} query:dns_query answers:dns_answer",
    "actor": "app_name app_uid user:user process:process",
    "device": "type_id! hostname name",
    "dns_answer": "rdata!",
    "dns_query": "hostname! type",
    "file": "name! type_id! path",
    "finding_info": "uid! title",
    "firewall_rule": "name",
    "http_request": "http_method url:url",
    "http_response": "code!",
    "metadata": """version! product:product! profiles uid sequence event_code original_time
        correlation_uid labels""",
    "network_connection_info": "direction_id! protocol_name",
    "network_endpoint": "ip hostname name uid port",
    "network_traffic": "bytes_in bytes_out",
    "policy": "uid",
    "process": "pid uid name cmd_line working_directory file:file parent_process:process",
    "product": "name vendor_name version",
    "url": "hostname path",
    "user": "name",
}

AT_LEAST_ONE = {
    "network_activity": "src_endpoint dst_endpoint", "dns_activity": "src_endpoint dst_endpoint",
    "http_activity": "http_request http_response", "actor": "process user app_name app_uid",
    "device": "hostname name", "firewall_rule": "name", "network_endpoint": "ip uid name hostname",
    "policy": "uid", "process": "pid uid", "product": "name", "url": "path", "user": "name",
}

LISTS = {"answers", "labels", "profiles"}
INTEGERS = set("""time category_uid class_uid type_uid activity_id count duration exit_code code
    sequence port bytes_in bytes_out pid""".split())
ENUMERATIONS = {
    "severity_id": [*range(7), 99], "status_id": [0, 1, 2, 99], "action_id": [*range(5), 99],
    "disposition_id": [*range(28), 99], "direction_id": [*range(5), 99], "type_id": [0, 1, 99],
    "http_method": "CONNECT DELETE GET HEAD OPTIONS POST PUT TRACE PATCH".split(),
}


def attributes_of(shape):
    """Name: (the shape of its object, whether it is required)."""
    parts = [(word.rstrip("!").partition(":"), word.endswith("!"))
             for word in SHAPES[shape].split()]
    return {name: (inner, required) for (name, _, inner), required in parts}


def check_value(name, value):
    if name in ENUMERATIONS:
        assert value in ENUMERATIONS[name], (name, value)
    else:
        kind = dict if name == "unmapped" else int if name in INTEGERS else str
        assert type(value) is kind, name
    if name == "ip":
        ipaddress.ip_address(value)


def check_shape(shape, value):
    known = attributes_of(shape)
    assert {name for name in known if known[name][1]} <= set(value) <= set(known), (shape, value)
    assert shape not in AT_LEAST_ONE or set(AT_LEAST_ONE[shape].split()) & set(value), shape
    for name, member in value.items():
        assert isinstance(member, list) == (name in LISTS), name
        for item in member if name in LISTS else [member]:
            if known[name][0]:
                check_shape(known[name][0], item)
            else:
                check_value(name, item)


def validate(event):
    shape, caption, category, activities = CLASSES[event["class_uid"]]
    check_shape(shape, event)
    assert (event["class_name"], event["category_name"]) == (caption, category)
    assert event["category_uid"] == event["class_uid"] // 1000
    assert event["activity_id"] in (0, 99, *activities)
    assert event["activity_id"] != 99 or event["activity_name"]
    assert event["type_uid"] == event["class_uid"] * 100 + event["activity_id"]
    assert event["metadata"]["version"] == RELEASE
    assert event["metadata"]["profiles"] == ["host", "security_control"]
