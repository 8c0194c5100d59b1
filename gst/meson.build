subdir('core')
subdir('names')
subdir('unwind')

jit_sources = []
subdir('base')
subdir('runtime/stream')
subdir('runtime/graph')
subdir('runtime/exec')
subdir('runtime/metrics')
subdir('runtime/stage')
subdir('runtime/subgraph')
subdir('runtime/source')
subdir('runtime/broker')
subdir('runtime/fuse')
subdir('runtime/attach')
subdir('runtime/service')
subdir('jit')

# The runtime shares the public API's library, so that all plugins see one set of GTypes.
jit_symbols = meson.current_source_dir() / 'libgstjit.map'
jit_lib = shared_library('gstjit-' + api_version,
  jit_sources,
  cpp_args: [
    '-DLIBRARY_DIR="@0@"'.format(get_option('prefix') / get_option('libdir')),
    '-DTYPEMAP_DIR="@0@"'.format(get_option('prefix') / typemap_dir),
  ],
  include_directories: root_inc,
  dependencies: [
    dependency('dl'), gst_dep, gst_audio_dep, gst_base_dep, gst_pbutils_dep, gst_video_dep,
    threads_dep, toml_dep, unwind_dep, yuv_dep,
    gst_analytics_dep, gst_app_dep, have_metrics ? [civetweb_dep, prometheus_dep] : [],
  ],
  link_whole: core_lib,
  link_args: '-Wl,--version-script=' + jit_symbols,
  link_depends: [jit_symbols, typemaps],
  soversion: 0,
  install: true,
)
gstjit_dep = declare_dependency(
  link_with: jit_lib,
  include_directories: root_inc,
  dependencies: gst_dep,
)

meson.override_dependency('gstreamer-jit-' + api_version, gstjit_dep)

jit_headers = files(
  'jit/gstjitevent.h',
  'jit/gstjitfeeder.h',
  'jit/gstjitmeta.h',
  'jit/gstjitregion.h',
  'jit/gstjitservice.h',
  'jit/gstjittransform.h',
  'jit/gstjittypemap.h',
  'jit/gstjitworker.h',
  'jit/jit.h',
)
install_headers(jit_headers, subdir: 'gstreamer-1.0/gst/jit')
import('pkgconfig').generate(jit_lib,
  name: 'gstreamer-jit-' + api_version,
  description: 'Events, metas and type maps of the gst-jit elements',
  requires: 'gstreamer-1.0',
  subdirs: 'gstreamer-1.0',
)

# The scanner runs a program against the library, which a cross build cannot be trusted to do.
introspection = get_option('introspection').disable_auto_if(meson.is_cross_build())
jit_gir = []
if (find_program('g-ir-scanner', required: introspection).found()
    and dependency('gobject-introspection-1.0', required: introspection).found())
  jit_gir = import('gnome').generate_gir(jit_lib,
    sources: jit_headers,
    namespace: 'GstJit',
    nsversion: api_version,
    identifier_prefix: 'GstJit',
    symbol_prefix: 'gst_jit',
    header: 'gst/jit/jit.h',
    export_packages: 'gstreamer-jit-' + api_version,
    includes: 'Gst-1.0',
    dependencies: dependency('gstreamer-1.0'),
    # A meta's type can only be registered after gst_init(), which is to look for no plugins here.
    extra_args: ['--quiet', '--add-init-section=extern void gst_init(gint*, gchar***);'
      + 'g_setenv("GST_REGISTRY_DISABLE", "yes", TRUE); gst_init(NULL, NULL);'],
    fatal_warnings: get_option('werror'),
    install: true,
  )
endif

subdir('tracer')
subdir('tool')
