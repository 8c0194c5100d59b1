plugin_symbols = meson.project_source_root() / 'plugins/plugin.map'
jit_plugin = shared_library('gstjit',
  'jitfilter.cpp',
  'jitfuse.cpp',
  'jitsrc.cpp',
  'plugin.cpp',
  'typebroker.cpp',
  dependencies: [gstjit_dep, threads_dep, unwind_dep],
  link_args: '-Wl,--version-script=' + plugin_symbols,
  link_depends: plugin_symbols,
  install: true,
  install_dir: get_option('libdir') / 'gstreamer-1.0',
  install_rpath: '$ORIGIN/..',
)
