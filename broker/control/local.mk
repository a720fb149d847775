libexeat_a_SOURCES += \
	broker/control/control.c broker/control/control.h \
	broker/control/control_options.c broker/control/control_options.h \
	broker/control/detach.c broker/control/detach.h \
	broker/control/execution.c broker/control/execution.h \
	broker/control/live.c broker/control/live.h \
	broker/control/place.c broker/control/place.h \
	broker/control/questions.c broker/control/questions.h \
	broker/control/request.c broker/control/request.h \
	broker/control/routes.c broker/control/routes.h
