jit_sources += have_metrics ? files('metrics.cpp', 'series.cpp', 'server.cpp') : files('no_metrics.cpp')
