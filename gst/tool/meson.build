sweep_dep = declare_dependency(
  link_with: static_library('gstjitsweep',
    'sweep_runner.cpp',
    'replay.cpp',
    'launch.cpp',
    'sampler.cpp',
    dependencies: [gstjit_dep, gst_base_dep, threads_dep],
  ),
  dependencies: tracer_dep,
)
report_dep = declare_dependency(
  link_with: static_library('gstjitreport',
    'page/drawings.cpp',
    'page/page.cpp',
    'svg.cpp',
    'trace_output.cpp',
    dependencies: [gstjit_dep, json_dep],
  ),
  dependencies: [json_dep, tracer_dep],
)
jit_tool = executable('gst-jit-' + api_version,
  'ls_command.cpp',
  'main.cpp',
  'options.cpp',
  'sweep_command.cpp',
  'trace_commands.cpp',
  'types_command.cpp',
  dependencies: [sweep_dep, directory_dep, keys_dep, report_dep],
  install: true,
  install_rpath: '$ORIGIN/..' / get_option('libdir') + ':' + get_option('prefix') / get_option('libdir'),
)
install_man('gst-jit-1.0.1')
