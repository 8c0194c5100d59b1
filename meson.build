project('gst-jit', 'cpp', 'c',
  version: '0.1.0',
  license: 'LGPL-2.1-or-later',
  meson_version: '>= 1.0',
  default_options: ['cpp_std=c++20', 'warning_level=2', 'buildtype=debugoptimized',
    'pkgconfig.relocatable=true', 'unity=on', 'unity_size=16'],
)

root_inc = include_directories('.')
json_dep = dependency('nlohmann_json', version: '>= 3.9', include_type: 'system')
tests = get_option('tests').disable_auto_if(meson.is_subproject())
gtest_dep = dependency('gtest', main: true, required: tests, include_type: 'system')
add_test_setup('quick', exclude_suites: 'full', is_default: true)
add_test_setup('full')
if get_option('core_tests') == 'only'
  subdir('gst/core')
  if gtest_dep.found()
    subdir('tests/core')
  endif
  subdir_done()
endif

api_version = '1.0'
gst_requirement = {'version': '>= 1.22', 'include_type': 'system'}
gst_dep = dependency('gstreamer-1.0', kwargs: gst_requirement)
gst_analytics_dep = dependency('gstreamer-analytics-1.0', version: '>= 1.24', required: false,
  include_type: 'system')
gst_app_dep = dependency('gstreamer-app-1.0', kwargs: gst_requirement)
gst_audio_dep = dependency('gstreamer-audio-1.0', kwargs: gst_requirement)
gst_base_dep = dependency('gstreamer-base-1.0', kwargs: gst_requirement)
gst_pbutils_dep = dependency('gstreamer-pbutils-1.0', kwargs: gst_requirement)
gst_video_dep = dependency('gstreamer-video-1.0', kwargs: gst_requirement)
nats_dep = dependency('libnats', version: '>= 3.4', required: get_option('nats'),
  include_type: 'system')
prometheus_dep = dependency('prometheus-cpp-core', version: '>= 1.0',
  required: get_option('prometheus'), include_type: 'system')
# prometheus-cpp's HTTP server. Debian's has no pkg-config file.
civetweb_dep = meson.get_compiler('cpp').find_library('civetweb', has_headers: 'civetweb.h',
  required: get_option('prometheus'))
have_metrics = prometheus_dep.found() and civetweb_dep.found()
threads_dep = dependency('threads')
# toml++ throws, so it is compiled in from its headers: gst/unwind cannot reach its shared library.
toml_dep = dependency('tomlplusplus', include_type: 'system').partial_dependency(
  compile_args: true, includes: true)
# Debian's libyuv has no pkg-config file.
yuv_dep = meson.get_compiler('cpp').find_library('yuv', has_headers: 'libyuv.h',
  required: get_option('libyuv'))
zmq_dep = dependency('libzmq', version: '>= 4.3', required: get_option('zeromq'),
  include_type: 'system')
typemap_dir = get_option('datadir') / 'gst-jit' / 'typemaps'

add_project_arguments(
  '-DPACKAGE="@0@"'.format(meson.project_name()),
  '-DPACKAGE_VERSION="@0@"'.format(meson.project_version()),
  language: 'cpp',
)

subdir('typemaps')
subdir('gst')
subdir('plugins/jit')
subdir('plugins/jittracer')
if zmq_dep.found()
  subdir('plugins/jitnet')
endif
if tests.allowed()
  subdir('tests')
endif

meson.add_devenv({'GST_PLUGIN_PATH': meson.project_build_root() / 'plugins'}, method: 'prepend')
