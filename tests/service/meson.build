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

test('service/links',
  executable('service_links', 'links_test.cpp', dependencies: [check_dep, net_dep],
    override_options: driver_options),
  env: check_env,
  depends: [jit_plugin, net_plugin],
  protocol: 'tap',
  timeout: 900,
)

if jit_gir.length() > 0
  test('service/farm', python,
    args: [tap, files('farm_test.py')],
    protocol: 'tap',
    env: python_env + {
      'JIT_TOOL': jit_tool.full_path(),
      'JIT_HAS_NATS': nats_dep.found().to_string(),
      'NATS_SERVER': nats_server.found() ? nats_server.full_path() : 'nats-server',
    },
    depends: [jit_plugin, net_plugin, jit_gir, jit_tool],
    timeout: 600,
  )
endif
