# The tool makes keys too.
keys_dep = declare_dependency(compile_args: '-DJIT_HAS_KEYS=0')
if zmq_dep.found()
  keys_dep = declare_dependency(
    link_with: static_library('gstjitkeys', 'keys.cpp',
      include_directories: root_inc,
      dependencies: [gst_dep, zmq_dep],
      pic: true,
    ),
    compile_args: '-DJIT_HAS_KEYS=1',
    dependencies: zmq_dep,
  )
endif
