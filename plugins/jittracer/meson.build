# A plugin of its own, which a process loads only when GST_TRACERS names it.
tracer_plugin = shared_library('gstjittracer',
  'plugin.cpp',
  dependencies: [tracer_dep, unwind_dep],
  link_args: '-Wl,--version-script=' + plugin_symbols,
  link_depends: plugin_symbols,
  install: true,
  install_dir: get_option('libdir') / 'gstreamer-1.0',
  install_rpath: '$ORIGIN/..',
)
