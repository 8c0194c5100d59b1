# Every element under random abuse.
plugins = [jit_plugin, zmq_dep.found() ? net_plugin : []]
stress = executable('stress',
  'actions.cpp',
  'author.cpp',
  'encoder.cpp',
  'oddities.cpp',
  'scene.cpp',
  'stress.cpp',
  'supervisor.cpp',
  dependencies: [pipeline_dep, gst_video_dep, threads_dep],
)
test('stress', stress,
  env: check_env,
  depends: plugins,
  timeout: 900,
)

test('stress/regression',
  executable('stress_regression', 'regression_test.cpp',
    cpp_args: zmq_dep.found() ? '-DHAVE_LINKS' : [], dependencies: check_dep),
  env: check_env,
  depends: plugins,
  protocol: 'tap',
  timeout: 900,
)
