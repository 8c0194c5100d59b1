# A long run under load, which must leave no trace.
if zmq_dep.found() and nats_dep.found()
  executable('soak', 'cable.cpp', 'checkup.cpp', 'residents.cpp', 'soak.cpp',
    dependencies: [directory_support_dep, keys_dep, pipeline_dep, threads_dep],
    build_by_default: false)
endif
