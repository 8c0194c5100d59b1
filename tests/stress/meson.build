# Every element under random abuse.
stress = executable('stress',
  'actions.cpp',
  'author.cpp',
  'oddities.cpp',
  'scene.cpp',
  'stress.cpp',
  'supervisor.cpp',
  dependencies: [pipeline_dep, gst_video_dep, threads_dep],
)

test('stress/regression',
  executable('stress_regression', 'regression_test.cpp', dependencies: check_dep),
  env: check_env,
  depends: jit_plugin,
  protocol: 'tap',
  timeout: 900,
)
