libexeat_a_SOURCES += \
	broker/learn/learning.c broker/learn/learning.h \
	broker/learn/needs.c broker/learn/needs.h \
	broker/learn/path_shape.c broker/learn/path_shape.h \
	broker/learn/preset_fit.c broker/learn/preset_fit.h \
	broker/learn/proposal.c broker/learn/proposal.h \
	broker/learn/requests.c broker/learn/requests.h \
	broker/learn/suggest.c broker/learn/suggest.h
