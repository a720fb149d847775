libexeat_a_SOURCES += \
	proxy/bodies/deeds.c proxy/bodies/deeds.h \
	proxy/bodies/git_push.c proxy/bodies/git_push.h \
	proxy/bodies/mcp_body.c proxy/bodies/mcp_body.h \
	proxy/bodies/reading.c proxy/bodies/reading.h \
	proxy/bodies/rebuff.c proxy/bodies/rebuff.h \
	proxy/bodies/strict_json.c proxy/bodies/strict_json.h
