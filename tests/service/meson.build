# One model for many cameras.
test('service/calls',
  executable('service_calls', 'calls_test.cpp', dependencies: check_dep,
    override_options: driver_options),
  env: check_env,
  depends: [jit_plugin, net_plugin],
  protocol: 'tap',
  timeout: 900,
)
if jit_gir.length() > 0
  test('service/python', python, args: [tap, files('python_test.py')], protocol: 'tap',
    env: python_env, depends: [jit_plugin, net_plugin, jit_gir], timeout: 300)
endif
