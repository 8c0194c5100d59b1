subdir('core')
subdir('runtime/broker')
subdir('runtime/fuse')
subdir('runtime/replicas')
subdir('tracer')
subdir('unwind')

fast_video = ['runtime/convert/no_fast_video.cpp']
if yuv_dep.found()
  fast_video = [
    'runtime/convert/fast_video.cpp',
    'runtime/convert/plane_scaler.cpp',
    'runtime/convert/yuv_matrix.cpp',
  ]
endif

# The runtime shares the public API's library, so that all plugins see one set of GTypes.
jit_symbols = meson.current_source_dir() / 'libgstjit.map'
jit_lib = shared_library('gstjit-' + api_version,
  'jit/gstjitevent.cpp',
  'jit/gstjitmeta.cpp',
  'jit/gstjittransform.cpp',
  'jit/gstjittypemap.cpp',
  'jit/internal/caps_text.cpp',
  'jit/internal/caps_types.cpp',
  'jit/internal/catalog.cpp',
  'jit/internal/guard.cpp',
  'jit/internal/map_format.cpp',
  'runtime/app/app_feeder.cpp',
  'runtime/app/app_worker.cpp',
  'runtime/app/objects.cpp',
  'runtime/appointments.cpp',
  'runtime/capture.cpp',
  'runtime/cgroups.cpp',
  'runtime/clock.cpp',
  'runtime/control.cpp',
  'runtime/convert/converter.cpp',
  'runtime/convert/element_converter.cpp',
  'runtime/convert/markup.cpp',
  'runtime/convert/packer.cpp',
  'runtime/convert/picture_adapter.cpp',
  'runtime/convert/video_caps.cpp',
  'runtime/convert/video_conversion.cpp',
  'runtime/convert/video_converter.cpp',
  'runtime/convert/video_frame.cpp',
  'runtime/convert/video_passes.cpp',
  'runtime/courier.cpp',
  'runtime/crowd/thread_usage.cpp',
  'runtime/crowd/turns.cpp',
  'runtime/description.cpp',
  'runtime/fifo.cpp',
  'runtime/fork_watch.cpp',
  'runtime/gate.cpp',
  'runtime/gate_intake.cpp',
  'runtime/gate_properties.cpp',
  'runtime/inbox.cpp',
  'runtime/latency.cpp',
  'runtime/loose_pads.cpp',
  'runtime/media.cpp',
  'runtime/memory_share.cpp',
  'runtime/nal.cpp',
  'runtime/own_thread.cpp',
  'runtime/owned_source.cpp',
  'runtime/pool/pool.cpp',
  'runtime/pool/pool_choice.cpp',
  'runtime/pool/pooled_executor.cpp',
  'runtime/pool/processors.cpp',
  'runtime/probe.cpp',
  'runtime/queue_properties.cpp',
  'runtime/queue_watch.cpp',
  'runtime/reach.cpp',
  'runtime/recorder_watch.cpp',
  'runtime/release.cpp',
  'runtime/results.cpp',
  'runtime/skipping.cpp',
  'runtime/stage.cpp',
  'runtime/stage_bin.cpp',
  'runtime/stage_element.cpp',
  'runtime/stats.cpp',
  'runtime/surroundings.cpp',
  'runtime/thread.cpp',
  'runtime/visit.cpp',
  'runtime/wire.cpp',
  broker_sources,
  fuse_sources,
  replicas_sources,
  tracer_sources,
  fast_video,
  cpp_args: [
    '-DLIBRARY_DIR="@0@"'.format(get_option('prefix') / get_option('libdir')),
    '-DTYPEMAP_DIR="@0@"'.format(get_option('prefix') / typemap_dir),
  ],
  include_directories: root_inc,
  dependencies: [
    dependency('dl'), gst_dep, gst_audio_dep, gst_base_dep, gst_pbutils_dep, gst_video_dep,
    threads_dep, toml_dep, unwind_dep, yuv_dep,
    gst_app_dep,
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

subdir('tool')
