if zmq_dep.found()
  # Only so that the linter knows how to read it. scripts/fuzz.sh links it.
  static_library('wire_fuzzer', 'wire_fuzzer.cpp', dependencies: net_dep, build_by_default: false)
endif
