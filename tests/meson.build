pipeline_dep = declare_dependency(
  link_with: static_library('pipeline', 'support/pipeline.cpp', 'support/reference_graph.cpp',
    dependencies: gstjit_dep),
  dependencies: gstjit_dep,
)

directory_support_dep = declare_dependency(
  link_with: static_library('directorysupport', 'directory/child.cpp',
    nats_dep.found() ? 'directory/nats_server.cpp' : [], dependencies: directory_dep),
  compile_args: nats_dep.found() ? '-DHAVE_NATS' : [],
  dependencies: [directory_dep, gstjit_dep],
)

demo = executable('demo', 'benchmarks/demo.cpp', dependencies: pipeline_dep)
executable('bench',
  'benchmarks/adaptation.cpp',
  'benchmarks/bench.cpp',
  'benchmarks/crowds.cpp',
  'benchmarks/decoding.cpp',
  'benchmarks/directory.cpp',
  'benchmarks/distributed.cpp',
  'benchmarks/fanout.cpp',
  'benchmarks/hops.cpp',
  'benchmarks/hosts.cpp',
  'benchmarks/joins.cpp',
  'benchmarks/memory.cpp',
  'benchmarks/paper.cpp',
  'benchmarks/recipes.cpp',
  'benchmarks/replicas.cpp',
  'benchmarks/scaling.cpp',
  'benchmarks/scheduling.cpp',
  'benchmarks/services.cpp',
  'benchmarks/sharing.cpp',
  'benchmarks/tcp_path.cpp',
  'benchmarks/transport.cpp',
  'benchmarks/tracing.cpp',
  dependencies: [directory_support_dep, pipeline_dep],
  build_by_default: false,
  override_options: 'unity=off',
)

gst_check_dep = dependency('gstreamer-check-1.0', required: tests, kwargs: gst_requirement)
if not (gtest_dep.found() and gst_check_dep.found())
  subdir_done()
endif

if get_option('core_tests') == 'with'
  subdir('core')
endif

check_dep = declare_dependency(
  link_with: static_library('check',
    'check/c_header.c',
    'support/check.cpp',
    'support/virtual_time.cpp',
    dependencies: [gstjit_dep, gst_check_dep],
    override_options: 'unity=off',  # A fuzzer takes all but its main().
  ),
  dependencies: [pipeline_dep, gst_check_dep, gst_app_dep, gst_video_dep, threads_dep],
)

check_env = {
  'GST_PLUGIN_PATH': meson.project_build_root() / 'plugins',
  'GST_REGISTRY': meson.current_build_dir() / 'registry.bin',
  'CK_DEFAULT_TIMEOUT': '300',
  'CK_TAP_LOG_FILE_NAME': '-',
  'CK_VERBOSITY': 'silent',
}
# These tests only drive the plugins, so optimising them would take longer than it saves.
driver_options = ['optimization=0', 'unity=off']
own_deps = {'pipelines/sweep': sweep_dep, 'pipelines/tracer': tracer_dep}
foreach name : [
  'check/api',
  'check/conversion',
  'check/failure',
  'check/jitfilter',
  'check/jitfuse',
  'check/jitsrc',
  'check/layout',
  'check/levels',
  'check/subgraph',
  'check/typemap',
  'pipelines/attach',
  'pipelines/broker',
  'pipelines/broker_isolation',
  'pipelines/camera',
  'pipelines/coded',
  'pipelines/crowd',
  'pipelines/display',
  'pipelines/ending',
  'pipelines/file',
  'pipelines/feeder',
  'pipelines/graph',
  'pipelines/hang',
  'pipelines/join',
  'pipelines/leaky',
  'pipelines/members',
  'pipelines/mixer',
  'pipelines/modes',
  'pipelines/negotiation',
  'pipelines/neighbours',
  'pipelines/pool',
  'pipelines/recorder',
  'pipelines/replicas',
  'pipelines/sharing',
  'pipelines/stall',
  'pipelines/stats',
  'pipelines/sweep',
  'pipelines/tracer',
  'pipelines/worker',
  'pipelines/wrapping',
]
  program = executable(name.underscorify(), name + '_test.cpp',
    dependencies: [check_dep, own_deps.get(name, [])], override_options: driver_options)
  test(name, program, env: check_env, depends: jit_plugin, protocol: 'tap', timeout: 900)
endforeach

subdir('directory')

python = find_program(get_option('test_python'), 'python3')
tap = files('support/tap.py')
sensor = executable('sensor', '../examples/sensor.c', dependencies: gstjit_dep)
foreach name : ['examples', 'tool']
  test(name, python,
    args: [tap, files(name + '_test.py')],
    protocol: 'tap',
    env: check_env + {'JIT_TOOL': jit_tool.full_path(), 'SENSOR_EXAMPLE': sensor.full_path()},
    depends: [jit_plugin, jit_tool, sensor],
    timeout: 300,
  )
endforeach

python_env = check_env + {
  'GI_TYPELIB_PATH': meson.project_build_root() / 'gst',
  'LD_LIBRARY_PATH': meson.project_build_root() / 'gst',
}
smart_camera = executable('smart_camera', '../examples/smart_camera.cpp', dependencies: gstjit_dep)
if zmq_dep.found()
  foreach name : ['manual', 'smart_space']
    test(name, python,
      args: [tap, files(name + '_test.py')],
      protocol: 'tap',
      env: python_env + {
        'JIT_TOOL': jit_tool.full_path(),
        'JIT_HAS_METRICS': have_metrics.to_string(),
      },
      depends: [jit_plugin, net_plugin, jit_tool, jit_gir],
      timeout: 600,
    )
  endforeach
endif
if jit_gir.length() > 0
  foreach name : ['bindings', 'regions', 'smart_camera', 'unwind']
    test(name, python,
      args: [tap, files(name + '_test.py')],
      protocol: 'tap',
      env: python_env + {'SMART_CAMERA_EXAMPLE': smart_camera.full_path()},
      depends: [jit_plugin, jit_gir, smart_camera],
      timeout: 300,
    )
  endforeach
endif

if zmq_dep.found()
  foreach name : ['check/planes', 'check/wire', 'pipelines/crossing', 'pipelines/link',
                  'pipelines/losses', 'pipelines/peers', 'pipelines/results']
    program = executable(name.underscorify(), name + '_test.cpp', dependencies: [check_dep, net_dep],
      override_options: driver_options)
    test(name, program, env: check_env, depends: [jit_plugin, net_plugin], protocol: 'tap',
      timeout: 900)
  endforeach
  nats_server = find_program('nats-server', dirs: '/usr/sbin', required: false)
  test('network', python,
    args: [tap, files('network_test.py')],
    protocol: 'tap',
    env: check_env + {
      'JIT_TOOL': jit_tool.full_path(),
      'JIT_HAS_NATS': nats_dep.found().to_string(),
      'NATS_SERVER': nats_server.found() ? nats_server.full_path() : 'nats-server',
    },
    depends: [jit_plugin, net_plugin, jit_tool],
    timeout: 600,
  )
endif

test('tracing', python,
  args: [tap, files('tracing_test.py')],
  protocol: 'tap',
  env: check_env + {'JIT_TOOL': jit_tool.full_path()},
  depends: [jit_plugin, jit_tool, tracer_plugin],
  timeout: 300,
)

foreach name : have_metrics ? ['deploy', 'metrics'] : ['deploy']
  test(name, python,
    args: [tap, files(name + '_test.py')],
    protocol: 'tap',
    env: check_env,
    depends: zmq_dep.found() ? [jit_plugin, net_plugin] : jit_plugin,
    timeout: 300,
  )
endforeach

test('inspect', python,
  args: [tap, files('inspect_test.py')],
  protocol: 'tap',
  env: check_env + {
    'JIT_PLUGINS': 'jit jittracer' + (zmq_dep.found() ? ' jitnet' : ''),
    'JIT_VERSION': meson.project_version(),
  },
  depends: [jit_plugin, tracer_plugin, zmq_dep.found() ? net_plugin : []],
  timeout: 300,
)

test('layers', python, args: [tap, files('layers_test.py')], protocol: 'tap')

subdir('buffers')
subdir('coded')
subdir('devices')
subdir('fuzz')
subdir('released')
if zmq_dep.found()
  subdir('service')
  subdir('memory')
endif
subdir('soak')
subdir('stress')

test('install', python, args: [tap, files('install_test.py')], protocol: 'tap', suite: 'full',
  is_parallel: false, timeout: 1800)
